"""A batch as passes through the network: shared among the processes, and small enough for the memory."""

import math

import numpy as np
import torch
from torch import Tensor

from agriseg.networks.network import PROBE_PX, Network
from agriseg.training.devices import Device
from agriseg.training.recipe import Recipe
from agriseg.training.team import Team


def plan_passes(network: Network, recipe: Recipe, device: Device, team: Team) -> list[range]:
    """The places in a batch that this process takes in each of its passes.

    A pass's crops depend only on its place, so the run is the same however many processes share the passes.
    """
    most = min(team.gather(recipe.crops_per_pass or _crops_that_fit(network, recipe.crop_px, device)))
    passes_each = math.ceil(recipe.batch / (team.size * most))
    count = min(recipe.batch, team.size * passes_each)
    parts = np.array_split(np.arange(recipe.batch), count)[team.rank :: team.size]
    return [range(part[0], part[-1] + 1) for part in parts]


def _crops_that_fit(network: Network, crop_px: int, device: Device) -> int:
    # The weights are kept once, however many crops there are.
    one_more = _bytes_kept(network, 2, device) - _bytes_kept(network, 1, device)
    return max(1, int(device.pass_bytes / max(1, one_more * (crop_px / PROBE_PX) ** 2)))


def _bytes_kept(network: Network, crops: int, device: Device) -> int:
    """What a forward pass on small crops holds on to for the backward pass."""
    kept: dict[int, torch.UntypedStorage] = {}

    def keep(tensor: Tensor) -> None:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    image = torch.zeros(crops, len(network.task.bands), PROBE_PX, PROBE_PX, device=device.place)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)), device.mixed_precision():
        network.eval()(image)
    network.train()
    return sum(storage.nbytes() for storage in kept.values())

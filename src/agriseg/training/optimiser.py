"""Which weights learn, with which optimiser, and how fast."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from agriseg.imagery.bands import VISIBLE
from agriseg.networks.network import PROBE_PX, Network
from agriseg.training.recipe import Recipe

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""The polynomial of Jordan et al. (2024), which drives every singular value to about 1."""


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes no convolutions, and works in bfloat16."""

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            self._move(group)

    def _move(self, group: dict[str, Any]) -> None:
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                alike[weight.shape].append(weight)
        for weights in alike.values():
            updates = _orthogonal(torch.stack([self._with_momentum(weight) for weight in weights]))
            as_large_as_adams = 0.2 * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * as_large_as_adams)

    def _with_momentum(self, weight: Tensor) -> Tensor:
        """Nesterov's update, as a matrix with a row for each output channel."""
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state["velocity"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["velocity"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] < matrices.shape[2]:
        return _orthogonal(matrices.mT.contiguous()).mT
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x.mT @ x
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        x = x @ polynomial
    return x


def make_optimisers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden convolutions, if the recipe orthogonalises, and AdamW for the rest."""
    ends = {network.classifier, *network.band_readers()}
    hidden = [
        module.get_parameter("weight")
        for module in network.modules()
        if recipe.orthogonalise
        and isinstance(module, nn.Conv2d)
        and module.groups == 1
        and module not in ends
    ]
    is_hidden = set(hidden)
    rest = _by_rate([weight for weight in network.parameters() if weight not in is_hidden], network, recipe)
    rate, decay = recipe.learning_rate, recipe.weight_decay
    adam = torch.optim.AdamW(rest, rate, betas=(0.9, recipe.square_decay), weight_decay=decay, fused=True)
    groups = _by_rate(hidden, network, recipe)
    return [adam, Muon(groups, rate, decay)] if groups else [adam]


def _by_rate(weights: Iterable[nn.Parameter], network: Network, recipe: Recipe) -> list[dict[str, Any]]:
    """The weights that are not frozen, grouped by the rate that the schedule scales."""
    in_encoders = {weight for encoder in network.encoders() for weight in encoder.module.parameters()}
    groups = defaultdict(list)
    for weight in weights:
        if weight.requires_grad:
            groups[1 if weight in in_encoders else recipe.new_layer_boost].append(weight)
    return [{"params": own, "full_rate": boost * recipe.learning_rate} for boost, own in groups.items()]


def rate_factor(recipe: Recipe, share_done: float) -> float:
    """The learning rate as a share of the full one."""
    warmed = share_done / recipe.warm_up_share if recipe.warm_up_share else 1.0
    if recipe.schedule == "linear":
        return max(0.0, min(0.05 + warmed, 1 - share_done))
    if share_done < recipe.warm_up_share:
        return 0.1 + 0.9 * warmed
    if recipe.schedule == "constant":
        return 1.0
    fallen = (share_done - recipe.warm_up_share) / (1 - recipe.warm_up_share)
    return 0.01 + 0.99 * (1 + math.cos(math.pi * fallen)) / 2


@torch.no_grad()
def freeze_early_layers(network: Network, stride: int) -> None:
    """Fix the colour encoders' convolutions up to `stride`. Kernels for other bands are not pretrained."""

    def freeze_if_fine(conv: nn.Module, _: object, output: Tensor) -> None:
        if output.shape[-1] * stride >= PROBE_PX:
            conv.requires_grad_(False)

    hooks = [
        layer.register_forward_hook(freeze_if_fine)
        for encoder in network.encoders()
        if set(encoder.bands) == VISIBLE
        for layer in encoder.module.modules()
        if isinstance(layer, nn.Conv2d)
    ]
    network.eval()(torch.zeros(1, len(network.task.bands), PROBE_PX, PROBE_PX))
    for hook in hooks:
        hook.remove()

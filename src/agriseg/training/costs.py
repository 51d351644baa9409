"""What a network is and what it costs, found by running it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import FlopCounterMode

from agriseg.networks.network import Network

_SMALL_PX = 64


def parameter_count(network: Network) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


@torch.no_grad()
def gmac(network: Network, side_px: int) -> float:
    """Billions of multiply-accumulates in convolutions, linear layers and attention, for one square image."""
    # The counter does not see inside the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, len(network.task.bands), side_px, side_px))
    return float(counter.get_total_flops() / 2e9)


def macs_per_pixel(network: Network) -> float:
    return 1e9 * gmac(network, _SMALL_PX) / _SMALL_PX**2


class _Recorder(TorchDispatchMode):
    """Lists each operation, with the shapes of its tensors and the values of its other arguments."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations: list[object] = []

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        self.operations.append((str(func), tree_map_only(torch.Tensor, lambda t: t.shape, (args, kwargs))))
        return func(*args, **(kwargs or {}))


@torch.no_grad()
def signature(build: Callable[[], Network], side_px: int) -> str:
    """Changes with what a network computes or starts from, wherever its code lies, and not with a comment."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = build().train()
        # Rounded, because processors differ in the last digits of their random numbers.
        starts = [(f"{t.float().abs().mean():.3g}", t.requires_grad) for t in network.parameters()]
        starts += [(f"{t.float().abs().mean():.3g}", False) for t in network.buffers()]
        with _Recorder() as recorder:
            network(torch.zeros(2, len(network.task.bands), side_px, side_px))
    return hashlib.sha256(repr((starts, recorder.operations)).encode()).hexdigest()[:16]

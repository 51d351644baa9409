"""A user's own `nn.Module` as a network."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from agriseg.errors import InputError
from agriseg.networks.network import PROBE_PX, Encoder, Network, Outputs, Task

Factory = Callable[[Task], nn.Module]
OWN_PREFIX = "own:"
_FAR_PX = 1024
_WINDOW_GROWTH = 1.5
"""Larger windows overlap less. A U-Net lost nothing at this size, and 0.2 mIoU points at twice its crops'."""


def name_of(factory: Factory) -> str:
    """For cards and messages. Nothing is ever imported by it."""
    named = getattr(factory, "func", factory)  # A partial has no name of its own.
    return f"{OWN_PREFIX}{getattr(named, '__name__', type(named).__name__)}"


class OwnNetwork(Network):
    """The module maps images (B, bands, H, W) to the task's channels, at that size or a whole part of it."""

    crop_px = 256

    def __init__(self, task: Task, factory: Factory) -> None:
        super().__init__(task)
        self.name = name_of(factory)
        if isinstance(factory, nn.Module):  # It cannot know the bands and classes, nor take the seed.
            raise InputError(
                "Give a function that builds your module from a Task, and not the module itself."
            )
        try:
            self.module = factory(task)
        except Exception as error:  # The function is the user's, and may raise anything.
            raise InputError(
                f"{self.name} fails ({type(error).__name__}: {error}). "
                "It must take a Task, and return a torch.nn.Module."
            ) from error
        self.classifier = nn.Identity()
        if not isinstance(self.module, nn.Module):
            raise InputError(f"{self.name} gave a {type(self.module).__name__}. Return a torch.nn.Module.")
        self._require_scores()

    @torch.no_grad()
    def _require_scores(self) -> None:
        shape, channels = (1, len(self.task.bands), PROBE_PX, PROBE_PX), len(self.task.channel_names)
        rule = (
            f"It must take images (B, {shape[1]}, H, W) whose sides are any multiple of 32, and give one "
            f"tensor (B, {channels}, H / s, W / s), where s is 1, 2, 4, 8, 16 or 32."
        )
        try:
            scores = self.module.eval()(torch.zeros(shape))
        except Exception as error:  # The module is the user's, and may raise anything.
            raise InputError(f"{self.name} fails on an input of {shape}: {error}. {rule}") from error
        found = tuple(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        if found not in [(1, channels, PROBE_PX >> halvings, PROBE_PX >> halvings) for halvings in range(6)]:
            raise InputError(f"{self.name} turns an input of {shape} into {found}. {rule}")
        self.module.train()

    def free_window_px(self, crop_px: int) -> int | None:
        return None if self._sees_far() else 32 * round(_WINDOW_GROWTH * crop_px / 32)

    @torch.no_grad()
    def _sees_far(self) -> bool:
        """Whether one end of a long strip depends on the other, as with pooling or attention."""
        module = copy.deepcopy(self.module).cpu().eval()
        for parameter in module.parameters():
            parameter[parameter == 0] = 0.1  # A branch that starts switched off may learn to matter.
        shape = 1, len(self.task.bands), PROBE_PX, _FAR_PX
        strip = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        changed = strip + 10 * (torch.arange(_FAR_PX) < PROBE_PX)
        try:
            return not torch.equal(module(strip)[..., -1], module(changed)[..., -1])
        except Exception:  # The module is the user's, and may have a size limit of any kind.
            return True

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        return self.split(self.module(image.contiguous()))  # Training's channels-last layout breaks `view`.

    def encoders(self) -> list[Encoder]:
        return []

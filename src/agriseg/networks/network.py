"""What training and export need from every network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from agriseg.imagery.bands import VISIBLE

Outputs = dict[str, Tensor]
State = Mapping[str, Tensor]
PROBE_PX = 64
"""The side of the blank image on which a network is run to learn about it."""
FREE_WINDOW_PX = 768
"""Larger windows overlap less, but lose more to the CPU's cache and to empty ground."""
INSTANCE_PLANES = 3
"""Where two leaves meet, and the step (rows, columns) to the leaf's centre."""


@dataclass(frozen=True)
class Task:
    """What a network reads and predicts."""

    bands: tuple[str, ...]
    classes: tuple[str, ...]
    instances: bool = False
    target: bool = False

    @property
    def planes(self) -> dict[str, int]:
        """Each output's channel count, in the order of the last layer's channels."""
        planes = {"logits": len(self.classes)}
        if self.instances:
            planes["instances"] = INSTANCE_PLANES
        if self.target:
            planes["target"] = 1
        return planes

    @property
    def channel_names(self) -> list[str]:
        extras = [
            f"{name}:{i}" for name, count in self.planes.items() if name != "logits" for i in range(count)
        ]
        return [f"class:{name}" for name in self.classes] + extras


@dataclass(frozen=True)
class Encoder:
    """A part of a network that can start from the ImageNet weights that timm publishes as `name`."""

    name: str
    module: nn.Module
    stem: nn.Conv2d
    bands: Sequence[str]
    translate: Callable[[State], State] = dict
    """Brings published tensors to the module's names and shapes."""


class Network(nn.Module):
    """Subclasses give `predict`, and end in a layer called `classifier`."""

    size_multiple = 32
    crop_px: int
    """The side of the crops that it trains on by default."""
    pools_globally = True
    """Whether a pixel's result may depend on the whole input, so that the window's size matters."""
    classifier: nn.Module

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        """From an image (B, C, H, W) and which of its bands are there (B, C), each output at its stride."""
        raise NotImplementedError

    def forward(self, image: Tensor, present: Tensor | None = None) -> Outputs:
        """The task's outputs at the input's size. Training may add `side_logits` (N, B, K, H, W)."""
        outputs = self.predict(image, image.new_ones(image.shape[:2]) if present is None else present)
        sides = {"side_logits": outputs["side_logits"]} if "side_logits" in outputs else {}
        return {name: resize_like(outputs[name], image) for name in self.task.planes} | sides

    def free_window_px(self, crop_px: int) -> int | None:
        """The side of the windows to map in, after training on such crops. None if it must keep to those."""
        return None if self.pools_globally else FREE_WINDOW_PX

    def split(self, channels: Tensor) -> Outputs:
        """Name the classifier's channels."""
        planes = self.task.planes
        return dict(zip(planes, channels.split(list(planes.values()), dim=1), strict=True))

    def encoders(self) -> list[Encoder]:
        raise NotImplementedError

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        """The convolutions whose input channels are bands."""
        return {encoder.stem: encoder.bands for encoder in self.encoders()}

    def fold(self) -> None:
        """Rewrite the network in a cheaper form with the same outputs. It cannot be trained afterwards."""


def visible(bands: Sequence[str]) -> list[str]:
    return [band for band in bands if band in VISIBLE]


def invisible(bands: Sequence[str]) -> list[str]:
    return [band for band in bands if band not in VISIBLE]


def select_bands(image: Tensor, bands: Sequence[str], wanted: Sequence[str]) -> Tensor:
    if tuple(wanted) == tuple(bands):
        return image
    return image[:, [bands.index(band) for band in wanted]].contiguous(memory_format=torch.channels_last)


def resize_like(small: Tensor, large: Tensor) -> Tensor:
    return F.interpolate(small, size=large.shape[-2:], mode="bilinear")

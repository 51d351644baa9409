"""What several baselines share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import conv_bn_relu
from agriseg.networks.network import Encoder, Network, Outputs, Task, select_bands, visible


def visible_if_any(bands: Sequence[str]) -> Sequence[str]:
    return visible(bands) or bands


class Baseline(Network):
    """An encoder, a decoder that subclasses give as `decode`, and a classifier."""

    crop_px = 256

    def __init__(self, task: Task, backbone: Backbone) -> None:
        super().__init__(task)
        self.backbone = backbone
        self.crop_px = backbone.tile_px or self.crop_px

    def decode(self, maps: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        maps = self.backbone(select_bands(image, self.task.bands, self.backbone.bands))
        return self.split(self.classifier(self.decode(maps)))

    def encoders(self) -> list[Encoder]:
        return self.backbone.published()

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return self.backbone.band_readers()


def two_units(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(conv_bn_relu(inputs, width), conv_bn_relu(width, width))


Enlarger = Callable[[int, int], tuple[nn.Module, int]]
"""From the widths of the level below and of this one, a layer that doubles the size, and its width."""


def bilinear(below: int, width: int) -> tuple[nn.Module, int]:
    return nn.Upsample(scale_factor=2, mode="bilinear"), below


class UnetDecoder(nn.Module):
    """At each level: enlarge, join the skip if one is left, and convolve twice. Maps come fine to coarse."""

    def __init__(self, encoded: Sequence[int], widths: Sequence[int], enlarger: Enlarger = bilinear) -> None:
        super().__init__()
        self.enlargers, self.units = nn.ModuleList(), nn.ModuleList()
        *skips, below = encoded
        for width in widths:
            enlarge, enlarged = enlarger(below, width)
            self.enlargers.append(enlarge)
            self.units.append(two_units(enlarged + (skips.pop() if skips else 0), width))
            below = width

    def forward(self, maps: list[Tensor]) -> Tensor:
        *skips, x = maps
        for enlarge, units in zip(self.enlargers, self.units, strict=True):
            x = units(torch.cat([enlarge(x), skips.pop()], 1) if skips else enlarge(x))
        return x

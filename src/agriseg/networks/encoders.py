"""The encoders. Each gives its feature maps from fine to coarse, and lists their `widths` and `strides`."""

from collections.abc import Sequence
from typing import Any

import timm
import torch.nn.functional as F
from torch import Tensor, nn

from agriseg.networks.layers import conv_relu, stage_maps
from agriseg.networks.network import Encoder, State


class Backbone(nn.Module):
    widths: Sequence[int]
    strides: Sequence[int]
    tile_px: int | None = None
    """The side of the tiles that it cuts its input into, if it does."""

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__()
        self.bands = tuple(bands)

    @property
    def width_at(self) -> dict[int, int]:
        return dict(zip(self.strides, self.widths, strict=True))

    def published(self) -> list[Encoder]:
        """Its parts that ImageNet weights exist for."""
        return []

    def fold(self) -> None:
        """See `Network.fold`."""

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return {encoder.stem: encoder.bands for encoder in self.published()}


class Mobile(Backbone):
    """MobileNetV4-S, which pools nowhere. `halved` reads the image at half size and stops at stride 16."""

    def __init__(self, bands: Sequence[str], *, halved: bool = False) -> None:
        super().__init__(bands)
        whole: Any = timm.create_model("mobilenetv4_conv_small", in_chans=len(bands), features_only=True)
        self.conv_stem, self.bn1 = whole.conv_stem, whole.bn1
        self.blocks = whole.blocks[: 2 if halved else 4]
        self.halved = halved
        self.widths = (32, 32, 64) if halved else (32, 64, 96, 128)
        self.strides = (4, 8, 16, 32)[: len(self.widths)]

    def forward(self, x: Tensor) -> list[Tensor]:
        stem = self.bn1(self.conv_stem(F.avg_pool2d(x, 2) if self.halved else x))
        stages = stage_maps(self.blocks, stem)
        return [stem, *stages] if self.halved else stages

    def published(self) -> list[Encoder]:
        return [Encoder("mobilenetv4_conv_small.e2400_r224_in1k", self, self.conv_stem, self.bands)]


class Vgg(Backbone):
    """Stages of plain convolutions, with pooling between. The first `known` are those of timm's `name`."""

    strides = (1, 2, 4, 8, 16)

    def __init__(
        self, bands: Sequence[str], name: str, widths: Sequence[int], depths: Sequence[int], known: int
    ) -> None:
        super().__init__(bands)
        self.name, self.widths, self.known = name, widths, known
        self.stages: Any = nn.ModuleList()
        for inputs, width, depth in zip([len(bands), *widths], widths, depths, strict=False):
            stage = conv_relu(inputs, width)
            for _ in range(depth - 1):
                stage.extend(conv_relu(width, width))
            self.stages.append(stage)

    def forward(self, x: Tensor) -> list[Tensor]:
        return stage_maps(self.stages, x, pooled=True)

    def published(self) -> list[Encoder]:
        return [Encoder(self.name, self.stages[: self.known], self.stages[0][0], self.bands, self._translate)]

    def _translate(self, published: State) -> State:
        """torchvision numbers all layers in one row, with a pooling layer after each stage."""
        row = [
            f"{depth}.{place}" for depth, stage in enumerate(self.stages) for place in range(len(stage) + 1)
        ]
        state = {}
        for number, own in enumerate(row):
            for kind in ("weight", "bias"):
                if f"features.{number}.{kind}" in published:
                    state[f"{own}.{kind}"] = published[f"features.{number}.{kind}"]
        return state


def vgg13_deepened(bands: Sequence[str]) -> Vgg:
    """U-Net's encoder, as in MSFUnet's paper."""
    return Vgg(bands, "vgg13.tv_in1k", (64, 128, 256, 512, 1024), (2, 2, 2, 2, 2), known=4)


def vgg16(bands: Sequence[str]) -> Vgg:
    return Vgg(bands, "vgg16.tv_in1k", (64, 128, 256, 512, 512), (2, 2, 3, 3, 3), known=5)

"""The encoders. Each gives its feature maps from fine to coarse, and lists their `widths` and `strides`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import timm
import torch.nn.functional as F
from timm.models.pvt_v2 import PyramidVisionTransformerV2
from torch import Tensor, nn

from agriseg.networks.layers import conv_relu
from agriseg.networks.network import Encoder


class Backbone(nn.Module):
    widths: Sequence[int]
    strides: Sequence[int]

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__()
        self.bands = tuple(bands)

    def published(self) -> Encoder:
        raise NotImplementedError


class MiT(Backbone):
    """SegFormer's MiT-B1, which is PVTv2-B1 with narrower feed-forward layers."""

    widths, strides = (64, 128, 320, 512), (4, 8, 16, 32)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        norm: Any = partial(nn.LayerNorm, eps=1e-6)
        self.body = PyramidVisionTransformerV2(
            in_chans=len(bands),
            num_classes=0,
            depths=(2, 2, 2, 2),
            embed_dims=self.widths,
            num_heads=(1, 2, 5, 8),
            mlp_ratios=(4, 4, 4, 4),
            drop_path_rate=0.1,
            norm_layer=norm,
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.body.patch_embed(x)
        return [x := stage(x) for stage in self.body.stages]

    def published(self) -> Encoder:
        return Encoder("pvt_v2_b1.in1k", self.body, self.body.patch_embed.proj, self.bands)


class ResNet18(Backbone):
    widths, strides = (64, 128, 256, 512), (4, 8, 16, 32)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.body: Any = timm.create_model("resnet18", in_chans=len(bands), features_only=True)

    def forward(self, x: Tensor) -> list[Tensor]:
        return list(self.body(x)[1:])

    def published(self) -> Encoder:
        return Encoder("resnet18.a1_in1k", self.body, self.body.conv1, self.bands)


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
        x = stem = self.bn1(self.conv_stem(F.avg_pool2d(x, 2) if self.halved else x))
        stages = [x := stage(x) for stage in self.blocks]
        return [stem, *stages] if self.halved else stages

    def published(self) -> Encoder:
        return Encoder("mobilenetv4_conv_small.e2400_r224_in1k", self, self.conv_stem, self.bands)


class Vgg(Backbone):
    """U-Net's encoder. Its first four stages have the shapes of VGG-13."""

    widths, strides = (64, 128, 256, 512, 1024), (1, 2, 4, 8, 16)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.stages: Any = nn.ModuleList(
            nn.Sequential(*conv_relu(inputs, width), *conv_relu(width, width))
            for inputs, width in zip([len(bands), *self.widths], self.widths, strict=False)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(F.max_pool2d(x, 2) if depth else x) for depth, stage in enumerate(self.stages)]

    def published(self) -> Encoder:
        renamed = {f"{stage}.{conv}": f"features.{5 * stage + conv}" for stage in range(4) for conv in (0, 2)}
        return Encoder("vgg13.tv_in1k", self.stages[:4], self.stages[0][0], self.bands, renamed)

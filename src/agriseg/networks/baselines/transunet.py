"""TransUNet: timm's hybrid of a ResNet and ViT-B, decoded with the ResNet's maps as skips."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.layers.std_conv import StdConv2dSame
from torch import Tensor, nn

from agriseg.networks.baselines.parts import Baseline, UnetDecoder
from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import conv_bn_relu, stage_maps
from agriseg.networks.network import Encoder, State, Task

NAME = "vit_base_r50_s16_384.orig_in21k_ft_in1k"
GRID = 32
"""Positions are learned for a 512 px input, and interpolated for others."""


class Hybrid(Backbone):
    widths, strides = (64, 256, 512, 768), (2, 4, 8, 16)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.body: Any = timm.create_model(
            NAME, in_chans=len(bands), img_size=16 * GRID, class_token=False, global_pool="", num_classes=0
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        resnet = self.body.patch_embed.backbone
        first = resnet.stem.norm(resnet.stem.conv(x))
        x = F.max_pool2d(F.pad(first, (0, 1, 0, 1)), 3, 2)  # The stem's own pooling, for even sizes.
        second, third, x = stage_maps(resnet.stages, x)
        x = self.body.patch_embed.proj(x)
        positions = self.body.pos_embed.reshape(1, GRID, GRID, -1).permute(0, 3, 1, 2)
        x = x + F.interpolate(positions, size=x.shape[2:], mode="bilinear")
        tokens = self.body.norm(self.body.blocks(x.flatten(2).transpose(1, 2)))
        return [first, second, third, tokens.transpose(1, 2).reshape(x.shape)]

    def published(self) -> list[Encoder]:
        return [Encoder(NAME, self.body, self.body.patch_embed.backbone.stem.conv, self.bands, _regridded)]


def _regridded(published: State) -> State:
    if "pos_embed" not in published:
        return {}
    without_class_token = published["pos_embed"][:, 1:]
    return {
        **published,
        "pos_embed": resample_abs_pos_embed(without_class_token, [GRID, GRID], num_prefix_tokens=0),
    }


class TransUnet(Baseline):
    def __init__(self, task: Task) -> None:
        super().__init__(task, Hybrid(task.bands))
        self.narrow = conv_bn_relu(Hybrid.widths[-1], 512)
        self.decoder = UnetDecoder([*Hybrid.widths[:-1], 512], (256, 128, 64, 16))
        self.classifier = nn.Conv2d(16, len(task.channel_names), 3, padding=1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        return self.decoder([*maps[:-1], self.narrow(maps[-1])])  # type: ignore[no-any-return]

    @torch.no_grad()
    def fold(self) -> None:
        """Standardise the ResNet's weights once, where training does so at every pass."""
        for name, layer in list(self.named_modules()):
            if isinstance(layer, StdConv2dSame):
                self.set_submodule(name, _standardised(layer))


def _standardised(layer: StdConv2dSame) -> nn.Module:
    kernel, stride = layer.kernel_size[0], layer.stride[0]
    conv = nn.Conv2d(
        layer.in_channels, layer.out_channels, kernel, stride, kernel // 2 if stride == 1 else 0, bias=False
    )
    conv.weight = nn.Parameter(F.layer_norm(layer.weight, layer.weight.shape[1:], eps=layer.eps))
    if stride == 1 or kernel == 1:
        return conv
    # On even sizes, TensorFlow's padding is one more after than before.
    before, after = kernel // 2 - 1, kernel // 2
    return nn.Sequential(nn.ZeroPad2d((before, after, before, after)), conv)

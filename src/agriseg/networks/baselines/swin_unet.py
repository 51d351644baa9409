"""Swin-Unet: a U-Net made only of timm's Swin blocks. Maps are (B, H, W, C) throughout."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.layers.pos_embed_rel import resize_rel_pos_bias_table_simple
from timm.models.swin_transformer import SwinTransformerStage
from torch import Tensor, nn

from agriseg.networks.baselines.parts import Baseline
from agriseg.networks.encoders import Backbone
from agriseg.networks.network import Encoder, State, Task

NAME = "swin_tiny_patch4_window7_224.ms_in1k"
WINDOW = 8
"""The original 7 does not divide the grids of a 512 px input."""
HEAD_WIDTH = 32


class Swin(Backbone):
    """Gives the inputs of its first three stages, and the output of its last."""

    widths, strides = (96, 192, 384, 768), (4, 8, 16, 32)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.body: Any = timm.create_model(
            NAME,
            in_chans=len(bands),
            num_classes=0,
            depths=(2, 2, 2, 2),
            window_size=WINDOW,
            always_partition=True,
            strict_img_size=False,
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        x, inputs = self.body.patch_embed(x), []
        for stage in self.body.layers:
            inputs.append(stage.downsample(x))
            x = stage.blocks(inputs[-1])
        return [*inputs[:-1], self.body.norm(x)]

    def published(self) -> list[Encoder]:
        return [Encoder(NAME, self.body, self.body.patch_embed.proj, self.bands, _with_wider_windows)]


def _with_wider_windows(published: State) -> State:
    return {
        key: resize_rel_pos_bias_table_simple(
            tensor, (WINDOW, WINDOW), ((2 * WINDOW - 1) ** 2, tensor.shape[1])
        )
        if key.endswith("relative_position_bias_table")
        else tensor
        for key, tensor in published.items()
    }


class Expand(nn.Module):
    """Turn each token into a square of `factor` × `factor`."""

    def __init__(self, inputs: int, outputs: int, factor: int) -> None:
        super().__init__()
        self.widen = nn.Linear(inputs, factor**2 * outputs, bias=False)
        self.shuffle = nn.PixelShuffle(factor)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.shuffle(self.widen(x).permute(0, 3, 1, 2)).permute(0, 2, 3, 1))  # type: ignore[no-any-return]


class Step(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = Expand(2 * width, width, 2)
        self.narrow = nn.Linear(2 * width, width)
        self.blocks = SwinTransformerStage(
            width,
            width,
            input_resolution=(WINDOW, WINDOW),
            depth=2,
            downsample=False,
            num_heads=width // HEAD_WIDTH,
            window_size=WINDOW,
            always_partition=True,
            dynamic_mask=True,
        )

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        return self.blocks(self.narrow(torch.cat([self.expand(below), skip], -1)))  # type: ignore[no-any-return]


class SwinUnet(Baseline):
    def __init__(self, task: Task) -> None:
        super().__init__(task, Swin(task.bands))
        finest = Swin.widths[0]
        self.steps = nn.ModuleList(Step(width) for width in Swin.widths[-2::-1])
        self.to_pixels = nn.Sequential(nn.LayerNorm(finest), Expand(finest, finest, 4))
        self.classifier = nn.Conv2d(finest, len(task.channel_names), 1, bias=False)

    def decode(self, maps: list[Tensor]) -> Tensor:
        *skips, x = maps
        for step in self.steps:
            x = step(x, skips.pop())
        return self.to_pixels(x).permute(0, 3, 1, 2)  # type: ignore[no-any-return]

"""U²-Net: a U-Net whose every block is a small U-Net, with a loss on each level."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from agriseg.networks.layers import enlarge, stage_maps
from agriseg.networks.network import Encoder, Network, Outputs, Task

DILATED = 0
"""In place of a block's depth: four levels that widen their reach by dilation, where others pool."""
DOWN = [(7, 32, 64), (6, 32, 128), (5, 64, 256), (4, 128, 512), (DILATED, 256, 512), (DILATED, 256, 512)]
UP = [(DILATED, 256, 512), (4, 128, 256), (5, 64, 128), (6, 32, 64), (7, 16, 64)]
"""Each block's depth, inner width and output width."""


def _unit(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class ResidualU(nn.Module):
    def __init__(self, inputs: int, depth: int, inner: int, outputs: int) -> None:
        super().__init__()
        self.pools = depth != DILATED
        *dilations, deepest = [1] * (depth - 1) + [2] if self.pools else [1, 2, 4, 8]
        self.entry = _unit(inputs, outputs)
        self.down = nn.ModuleList(_unit(inner if i else outputs, inner, d) for i, d in enumerate(dilations))
        self.bottom = _unit(inner, inner, deepest)
        self.up = nn.ModuleList(_unit(2 * inner, inner if i else outputs, d) for i, d in enumerate(dilations))

    def forward(self, x: Tensor) -> Tensor:
        entered = self.entry(x)
        skips = stage_maps(self.down, entered, pooled=self.pools)
        x = self.bottom(skips[-1])
        for level in reversed(range(len(skips))):
            x = self.up[level](torch.cat([x, skips[level]], 1))
            x = enlarge(x, 2) if level and self.pools else x
        return x + entered  # type: ignore[no-any-return]


class U2Net(Network):
    crop_px = 192

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        channels, widths = len(task.channel_names), [block[-1] for block in DOWN]
        self.down: Any = nn.ModuleList(
            ResidualU(w, *block) for w, block in zip([len(task.bands), *widths], DOWN, strict=False)
        )
        self.up = nn.ModuleList(
            ResidualU(2 * skip, *block) for skip, block in zip(widths[-2::-1], UP, strict=True)
        )
        self.sides = nn.ModuleList(nn.Conv2d(block[-1], channels, 3, padding=1) for block in [DOWN[-1], *UP])
        self.classifier = nn.Conv2d(len(self.sides) * channels, channels, 1)

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        skips = stage_maps(self.down, image, pooled=True)
        levels = [skips.pop()]
        for block in self.up:
            levels.append(block(torch.cat([enlarge(levels[-1], 2), skips.pop()], 1)))
        sides = [enlarge(side(levels[i]), 32 >> i) for i, side in enumerate(self.sides)]
        outputs = self.split(self.classifier(torch.cat(sides, 1)))
        if self.training:
            outputs["side_logits"] = torch.stack([self.split(side)["logits"] for side in sides])
        return outputs

    def encoders(self) -> list[Encoder]:
        return []

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return {self.down[0].entry[0]: self.task.bands}

"""CS-Net: convolution modules, each ending in an attention over channels, and a U-Net decoder."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from agriseg.networks.baselines.parts import Baseline, UnetDecoder
from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import ChannelNorm, stage_maps
from agriseg.networks.network import Task

HEADS = 2
MOST_DROPOUT = 0.1


def _depthwise(width: int) -> nn.Conv2d:
    return nn.Conv2d(width, width, 3, padding=1, groups=width)


class SimpleAttention(nn.Module):
    """Weigh each channel by how well its mean, made into a key, matches its head's value."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.norm = ChannelNorm(width)
        self.values = nn.Linear(width, width)
        self.keys = nn.Linear(1, width // HEADS)
        self.local = _depthwise(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        means, by_head = x.mean((2, 3)), (-1, HEADS, self.width // HEADS, 1)
        scores = self.keys(means.reshape(by_head)) @ self.values(means).reshape(by_head) * HEADS**-0.5
        return scores.softmax(2).reshape(-1, self.width, 1, 1) * self.local(x)  # type: ignore[no-any-return]


class ConvSimpleformer(nn.Module):
    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.direct = nn.Conv2d(inputs, width, 1)
        self.convs = nn.Sequential(
            nn.Conv2d(inputs, width, 1),
            nn.Conv2d(width, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.GELU(),
            nn.Conv2d(width, width, 1),
            nn.Dropout(dropout),
        )
        self.feed_forward = nn.Sequential(
            _depthwise(width),
            ChannelNorm(width),
            nn.Conv2d(width, 4 * width, 1),
            nn.GELU(),
            nn.Conv2d(4 * width, width, 1),
            nn.Dropout(dropout),
        )
        self.attention = SimpleAttention(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.direct(x) + self.convs(x)
        x = x + self.feed_forward(x)
        return x + self.attention(x)  # type: ignore[no-any-return]


class CsEncoder(Backbone):
    widths, strides = (64, 128, 256, 512, 512), (1, 2, 4, 8, 16)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.stages: Any = nn.ModuleList([ConvSimpleformer(len(bands), self.widths[0], dropout=0)])
        for depth, (finer, width) in enumerate(zip(self.widths, self.widths[1:], strict=False), start=1):
            module = ConvSimpleformer(finer, width, MOST_DROPOUT * depth / (len(self.widths) - 1))
            self.stages.append(
                nn.Sequential(nn.Conv2d(finer, finer, 2, stride=2), ChannelNorm(finer), module)
            )
        self.norm = ChannelNorm(self.widths[-1])

    def forward(self, x: Tensor) -> list[Tensor]:
        *finer, deepest = stage_maps(self.stages, x)
        return [*finer, self.norm(deepest)]

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return dict.fromkeys([self.stages[0].direct, self.stages[0].convs[0]], self.bands)


class CsNet(Baseline):
    crop_px = 192

    def __init__(self, task: Task) -> None:
        super().__init__(task, CsEncoder(task.bands))
        self.decoder = UnetDecoder(CsEncoder.widths, (256, 128, 64, 64))
        self.classifier = nn.Conv2d(64, len(task.channel_names), 1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        return self.decoder(maps)  # type: ignore[no-any-return]

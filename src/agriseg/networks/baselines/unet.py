"""U-Net, and a stand-in for CUDU-Net, of which only an abstract was found."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

from torch import Tensor, nn

from agriseg.networks.any_encoder import PYRAMID, TimmEncoder
from agriseg.networks.baselines.parts import Baseline, UnetDecoder, two_units
from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import enlarge, stage_maps
from agriseg.networks.network import Task


class UnetEncoder(Backbone):
    widths, strides = (64, 128, 256, 512, 1024), (1, 2, 4, 8, 16)

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(bands)
        self.stages: Any = nn.ModuleList(starmap(two_units, pairwise([len(bands), *self.widths])))

    def forward(self, x: Tensor) -> list[Tensor]:
        return stage_maps(self.stages, x, pooled=True)

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return {self.stages[0][0][0]: self.bands}


def transposed(below: int, width: int) -> tuple[nn.Module, int]:
    return nn.ConvTranspose2d(below, width, 2, stride=2), width


class Unet(Baseline):
    crop_px = 192

    def __init__(self, task: Task, encoder: str | None = None) -> None:
        super().__init__(
            task, TimmEncoder(encoder, task.bands, PYRAMID) if encoder else UnetEncoder(task.bands)
        )
        self.decoder = UnetDecoder(self.backbone.widths, (512, 256, 128, 64), transposed)
        self.classifier = nn.Conv2d(64, len(task.channel_names), 1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        return self.decoder(maps)  # type: ignore[no-any-return]


class StripPooling(nn.Module):
    """Weigh a map by what its whole rows and columns hold, which favours long thin things such as veins."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.columns = nn.Conv2d(width, width, (1, 3), padding=(0, 1))
        self.gate = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        strips = self.rows(x.mean(3, keepdim=True)) + self.columns(x.mean(2, keepdim=True))
        return x * self.gate(strips)  # type: ignore[no-any-return]


class BothEnlargements(nn.Module):
    def __init__(self, below: int, width: int) -> None:
        super().__init__()
        self.learned = nn.ConvTranspose2d(below, width, 2, stride=2)
        self.narrow = nn.Conv2d(below, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.learned(x) + enlarge(self.narrow(x), 2)  # type: ignore[no-any-return]


class CuduStyle(Baseline):
    def __init__(self, task: Task, encoder: str = "resnet34.a1_in1k") -> None:
        super().__init__(task, TimmEncoder(encoder, task.bands, PYRAMID))
        self.strips = nn.ModuleList(StripPooling(width) for width in self.backbone.widths[:-1])
        self.decoder = UnetDecoder(
            self.backbone.widths,
            (256, 128, 64, 32, 16),
            lambda below, width: (BothEnlargements(below, width), width),
        )
        self.classifier = nn.Conv2d(16, len(task.channel_names), 1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        skips = [strip(skip) for strip, skip in zip(self.strips, maps, strict=False)]
        return self.decoder([*skips, maps[-1]])  # type: ignore[no-any-return]

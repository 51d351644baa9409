"""SegFormer, and a stand-in for AAFormer, whose layers were never published."""

from collections.abc import Sequence

import torch
from timm.layers.squeeze_excite import SqueezeExcite
from torch import Tensor, nn

from agriseg.networks.any_encoder import TimmEncoder
from agriseg.networks.baselines.parts import Baseline, visible_if_any
from agriseg.networks.layers import conv_bn_relu, enlarge
from agriseg.networks.mit import MiT
from agriseg.networks.network import Task


class SegFormerHead(nn.Module):
    """Project the maps at strides 4 to 32, join them at stride 4, and mix."""

    def __init__(self, widths: Sequence[int], embedding: int, *, excite: bool = False) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Conv2d(width, embedding, 1) for width in widths)
        self.excite = SqueezeExcite(len(widths) * embedding, rd_ratio=1 / 16) if excite else nn.Identity()
        self.mix = conv_bn_relu(len(widths) * embedding, embedding, kernel=1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        parts = [enlarge(project(maps[i]), 2**i) for i, project in enumerate(self.projections)]
        return self.mix(self.excite(torch.cat(parts, 1)))  # type: ignore[no-any-return]


class SegFormer(Baseline):
    """`aaformer` stacks every band into the encoder, and weighs the joined maps by squeeze-and-excitation."""

    crop_px = 512

    def __init__(
        self, task: Task, encoder: str | None = None, *, size: str, embedding: int, aaformer: bool = False
    ) -> None:
        bands = task.bands if aaformer else visible_if_any(task.bands)
        super().__init__(task, TimmEncoder(encoder, bands) if encoder else MiT(bands, size))
        self.head = SegFormerHead(self.backbone.widths, embedding, excite=aaformer)
        self.classifier = nn.Conv2d(embedding, len(task.channel_names), 1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        return self.head(maps)  # type: ignore[no-any-return]

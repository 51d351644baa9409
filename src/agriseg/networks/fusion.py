"""Two encoders, one for visible bands and one for the others, and the ways to join their maps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import ChannelNorm, Context, channel_mean, difference
from agriseg.networks.network import Encoder, Outputs, resize_like, select_bands

Fusion = Literal["aff", "local", "global", "concatenate"]
GATE_REDUCTION = 4


class Aff(nn.Module):
    """Attentional feature fusion: a gate per channel and pixel, from local and pooled evidence, or one."""

    def __init__(self, width: int, context: Context, fusion: Fusion = "aff") -> None:
        super().__init__()
        self.context = context
        self.local = None if fusion == "global" else self._branch(width, nn.BatchNorm2d)
        self.pooled = None if fusion == "local" else self._branch(width, ChannelNorm)

    @staticmethod
    def _branch(width: int, norm: Callable[[int], nn.Module]) -> nn.Sequential:
        hidden = width // GATE_REDUCTION
        return nn.Sequential(
            nn.Conv2d(width, hidden, 1), norm(hidden), nn.ReLU(), nn.Conv2d(hidden, width, 1), norm(width)
        )

    def forward(self, visible: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """The fused map and the gate, which is near 1 where `visible` dominates. All are (B, C, H, W)."""
        both = visible + other
        evidence = self.local(both) if self.local else torch.zeros_like(both)
        if self.pooled:
            evidence = evidence + self.context.spread(self.pooled(self.context(both)))
        gate = torch.sigmoid(evidence)
        blend = other + gate * difference(visible, other)
        return blend + blend, gate


class Branches(nn.Module):
    """One or two encoders, projected to the widths in `aligned` (by stride; None keeps it) and fused."""

    def __init__(
        self,
        bands: Sequence[str],
        main: Backbone,
        second: Backbone | None,
        aligned: Mapping[int, int | None],
        *,
        fusion: Fusion,
        align_second: bool,
        local: bool,
    ) -> None:
        super().__init__()
        self.bands, self.main, self.second = bands, main, second
        self.strides = list(aligned)
        other = second.width_at if second else {}
        fused = [stride for stride in aligned if stride in other]
        if not align_second:
            aligned = {stride: other.get(stride, width) for stride, width in aligned.items()}
        self.align_main = _aligners(main.width_at, aligned)
        self.align_second = _aligners(other, {s: aligned[s] if align_second else None for s in fused})
        widths = {stride: width or main.width_at[stride] for stride, width in aligned.items()}
        self.gates = nn.ModuleDict()
        for stride in fused:
            if fusion == "concatenate":
                widths[stride] *= 2
            else:
                self.gates[str(stride)] = Aff(widths[stride], Context(stride if local else None), fusion)
        self.widths = list(widths.values())

    def forward(self, image: Tensor, present: Tensor) -> tuple[list[Tensor], Outputs]:
        """The fused maps from fine to coarse, and any mean gate as the output `gates`."""
        maps = self._aligned(self.main, self.align_main, image)
        if self.second is None:
            return list(maps.values()), {}
        channels = [self.bands.index(band) for band in self.second.bands]
        has_other = present[:, channels].amax(1)[:, None, None, None]
        gates = []
        for key, other in self._aligned(self.second, self.align_second, image).items():
            if self.gates:
                maps[key], gate = self.gates[key](maps[key], other * has_other)
                gates.append(channel_mean(gate.detach()))
            else:
                maps[key] = torch.cat([maps[key], other * has_other], 1)
        if not gates:
            return list(maps.values()), {}
        mean_gate = torch.stack([resize_like(gate, gates[0]) for gate in gates]).mean(0)
        return list(maps.values()), {"gates": 1 - has_other * (1 - mean_gate)}

    def _aligned(self, backbone: Backbone, aligners: nn.ModuleDict, image: Tensor) -> dict[str, Tensor]:
        maps = backbone(select_bands(image, self.bands, backbone.bands))
        stages = dict(zip(map(str, backbone.strides), maps, strict=True))
        return {key: align(stages[key]) for key, align in aligners.items()}

    def encoders(self) -> list[Encoder]:
        return self.main.published() + (self.second.published() if self.second else [])


def _aligners(own: Mapping[int, int], aligned: Mapping[int, int | None]) -> nn.ModuleDict:
    return nn.ModuleDict(
        {str(s): nn.Conv2d(own[s], width, 1) if width else nn.Identity() for s, width in aligned.items()}
    )

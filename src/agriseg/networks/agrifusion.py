"""AgriFusion: one encoder for visible bands, one for the others, and learned gates that blend them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from agriseg.imagery.bands import VISIBLE
from agriseg.networks.encoders import Backbone, MiT, Mobile, ResNet18
from agriseg.networks.layers import ChannelNorm, Context, Detail, conv_bn_relu, enlarge
from agriseg.networks.network import Encoder, Network, Outputs, Task, resize_like

MakeBackbone = Callable[[Sequence[str]], Backbone]
GATE_REDUCTION = 4


class Aff(nn.Module):
    """Attentional feature fusion: a gate per channel and pixel, from local and pooled evidence."""

    def __init__(self, width: int, context: Context) -> None:
        super().__init__()
        self.context = context
        self.local = self._branch(width, nn.BatchNorm2d)
        self.pooled = self._branch(width, ChannelNorm)

    @staticmethod
    def _branch(width: int, norm: Callable[[int], nn.Module]) -> nn.Sequential:
        hidden = width // GATE_REDUCTION
        return nn.Sequential(
            nn.Conv2d(width, hidden, 1), norm(hidden), nn.ReLU(), nn.Conv2d(hidden, width, 1), norm(width)
        )

    def forward(self, visible: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """The fused map and the gate, which is near 1 where `visible` dominates. All are (B, C, H, W)."""
        both = visible + other
        gate = torch.sigmoid(self.local(both) + self.context.spread(self.pooled(self.context(both))))
        return 2 * (other + gate * (visible - other)), gate


class Branches(nn.Module):
    """Both encoders, aligned to `widths` (by stride) and fused. One kind of band needs one encoder."""

    def __init__(
        self,
        bands: Sequence[str],
        main: MakeBackbone,
        second: MakeBackbone,
        widths: dict[int, int],
        *,
        local: bool,
    ) -> None:
        super().__init__()
        other = [band for band in bands if band not in VISIBLE] if VISIBLE.intersection(bands) else []
        self.main = main([band for band in bands if band not in other])
        self.second = second(other) if other else None
        self.main_channels = [bands.index(band) for band in self.main.bands]
        self.second_channels = [bands.index(band) for band in other]
        self.strides = list(widths)
        self.align_main = self._aligners(self.main, widths)
        self.align_second = self._aligners(self.second, widths) if self.second else nn.ModuleDict()
        self.gates = nn.ModuleDict(
            {key: Aff(widths[int(key)], Context(int(key) if local else None)) for key in self.align_second}
        )

    @staticmethod
    def _aligners(backbone: Backbone, widths: dict[int, int]) -> nn.ModuleDict:
        stages = zip(backbone.strides, backbone.widths, strict=True)
        return nn.ModuleDict({str(s): nn.Conv2d(width, widths[s], 1) for s, width in stages if s in widths})

    @staticmethod
    def _aligned(backbone: Backbone, aligners: nn.ModuleDict, image: Tensor) -> dict[str, Tensor]:
        stages = dict(zip(map(str, backbone.strides), backbone(image), strict=True))
        return {key: align(stages[key]) for key, align in aligners.items()}

    def forward(self, image: Tensor, present: Tensor) -> tuple[list[Tensor], Outputs]:
        """The fused maps from fine to coarse, and the mean gate as the output `gates`."""
        maps = self._aligned(self.main, self.align_main, _bands(image, self.main_channels))
        if self.second is None:
            return list(maps.values()), {}
        has_other = present[:, self.second_channels].amax(1)[:, None, None, None]
        gates = []
        for key, other in self._aligned(
            self.second, self.align_second, _bands(image, self.second_channels)
        ).items():
            maps[key], gate = self.gates[key](maps[key], other * has_other)
            gates.append(gate.detach().mean(1, keepdim=True))
        mean_gate = torch.stack([resize_like(gate, gates[0]) for gate in gates]).mean(0)
        return list(maps.values()), {"gates": 1 - has_other * (1 - mean_gate)}

    def encoders(self) -> list[Encoder]:
        return [backbone.published() for backbone in (self.main, self.second) if backbone]


def _bands(image: Tensor, channels: list[int]) -> Tensor:
    return image[:, channels].contiguous(memory_format=torch.channels_last)


class AgriFusion(Network):
    """The paper's size: MiT-B1 and ResNet-18, fused at strides 8 to 32, with a linear head at stride 4."""

    crop_px = 512

    def __init__(self, task: Task, embedding: int = 256) -> None:
        super().__init__(task)
        widths = {8: 128, 16: 256, 32: 512}
        self.branches = Branches(task.bands, MiT, ResNet18, widths, local=False)
        self.projections = nn.ModuleList(nn.Conv2d(width, embedding, 1) for width in widths.values())
        self.middle = nn.Conv2d(len(widths) * embedding, embedding, 1)
        self.classifier = nn.Conv2d(embedding, len(task.channel_names), 1)
        self.folded = False

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        maps, gates = self.branches(image, present)
        stages = zip(self.projections, maps, self.branches.strides, strict=True)
        parts = [enlarge(project(fused), stride // 4) for project, fused, stride in stages]
        channels = (
            sum(parts[1:], parts[0]) if self.folded else self.classifier(self.middle(torch.cat(parts, 1)))
        )
        return {**self.split(channels), **gates}

    def encoders(self) -> list[Encoder]:
        return self.branches.encoders()

    @torch.no_grad()
    def fold(self) -> None:
        """The head is linear, so each stage can go straight to the classes before it is enlarged."""
        head = self.classifier.weight.flatten(1)
        shared_bias = self.classifier(self.middle.get_parameter("bias")[None, :, None, None]).flatten()
        shares = (head @ self.middle.weight.flatten(1)).chunk(len(self.projections), dim=1)
        for project, share in zip(self.projections, shares, strict=True):
            weight, bias = project.get_parameter("weight"), project.get_parameter("bias")
            project.weight = nn.Parameter((share @ weight.flatten(1))[:, :, None, None])
            project.bias = nn.Parameter(share @ bias + shared_bias / len(shares))
        self.folded = True


class AgriFusionLite(Network):
    """Two mobile encoders, fused at strides 4 to 16, and a thin pyramid up to stride 2."""

    crop_px = 160
    pools_globally = False

    def __init__(self, task: Task, width: int = 32, detail: int = 16) -> None:
        super().__init__(task)
        widths = dict.fromkeys((4, 8, 16, 32), width)
        self.branches = Branches(
            task.bands, Mobile, lambda bands: Mobile(bands, halved=True), widths, local=True
        )
        self.pyramid = nn.ModuleList(conv_bn_relu(width, outputs) for outputs in (width, width, detail))
        self.detail = Detail(len(task.bands), detail)
        self.classifier = nn.Conv2d(detail, len(task.channel_names), 1)

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        (*finer, x), gates = self.branches(image, present)
        for mix, fused in zip(self.pyramid, reversed(finer), strict=True):
            x = mix(fused + enlarge(x, 2))
        return {**self.split(self.classifier(self.detail(x, image))), **gates}

    def encoders(self) -> list[Encoder]:
        return self.branches.encoders()

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return super().band_readers() | {self.detail.stem: self.task.bands}

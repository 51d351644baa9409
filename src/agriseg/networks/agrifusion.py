"""AgriFusion: one encoder for visible bands, one for the others, and learned gates that blend them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from agriseg.networks.any_encoder import TimmEncoder
from agriseg.networks.encoders import Backbone, Mobile
from agriseg.networks.fusion import Branches, Fusion
from agriseg.networks.layers import Detail, conv_bn_relu, enlarge
from agriseg.networks.mit import MiT
from agriseg.networks.network import Encoder, Network, Outputs, Task, invisible, select_bands, visible

EMBEDDING = 256
ALIGNED_WIDTHS = {4: 64, 8: 128, 16: 256, 32: 512}
LITE_WIDTH, DETAIL_WIDTH = 32, 16


@dataclass(frozen=True)
class Variant:
    reads: Callable[[Sequence[str]], Sequence[str]] = tuple
    fusion: Fusion | None = "aff"
    """None stacks all bands into one encoder."""
    as_drawn: bool = False
    """The paper's diagram in place of its text: all stages, no aligning of NIR, no middle convolution."""

    def streams(self, bands: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """The bands of the main encoder and of the second. One kind of band needs one encoder."""
        read = self.reads(bands)
        return (visible(read), invisible(read)) if self.fusion and visible(read) else (read, ())


VARIANTS = {
    "full": Variant(),
    "rgb": Variant(reads=visible),
    "nir": Variant(reads=invisible),
    "early": Variant(fusion=None),
    "late": Variant(fusion="concatenate"),
    "local": Variant(fusion="local"),
    "global": Variant(fusion="global"),
    "figure": Variant(as_drawn=True),
}


def _resnet18(bands: Sequence[str]) -> Backbone:
    return TimmEncoder("resnet18.a1_in1k", bands)


class AgriFusion(Network):
    """The paper's size: MiT-B1 and ResNet-18, fused at strides 8 to 32, with a linear head at stride 4."""

    crop_px = 512

    def __init__(self, task: Task, encoder: str | None = None, *, variant: Variant) -> None:
        super().__init__(task)
        first, other = variant.streams(task.bands)
        usual = MiT if visible(first) else _resnet18
        main = TimmEncoder(encoder, first) if encoder else usual(first)
        self.crop_px = main.tile_px or self.crop_px
        strides = [4, 8, 16, 32] if variant.as_drawn else [8, 16, 32]
        self.branches = Branches(
            task.bands,
            main,
            _resnet18(other) if other else None,
            {stride: ALIGNED_WIDTHS[stride] if other else None for stride in strides},
            fusion=variant.fusion or "aff",
            align_second=not variant.as_drawn,
            local=False,
        )
        self.projections = nn.ModuleList(nn.Conv2d(width, EMBEDDING, 1) for width in self.branches.widths)
        joined = len(self.projections) * EMBEDDING
        self.middle = nn.Identity() if variant.as_drawn else nn.Conv2d(joined, EMBEDDING, 1)
        self.classifier = nn.Conv2d(joined if variant.as_drawn else EMBEDDING, len(task.channel_names), 1)
        self.folded = False

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        maps, gates = self.branches(image, present)
        stages = zip(self.projections, maps, self.branches.strides, strict=True)
        parts = [enlarge(project(fused), stride // 4) for project, fused, stride in stages]
        channels = sum(parts[1:], parts[0]) if self.folded else self._head(torch.cat(parts, 1))
        return {**self.split(channels), **gates}

    def _head(self, joined: Tensor) -> Tensor:
        return self.classifier(self.middle(joined))  # type: ignore[no-any-return]

    def encoders(self) -> list[Encoder]:
        return self.branches.encoders()

    @torch.no_grad()
    def fold(self) -> None:
        """The head is linear, so each stage can go straight to the classes before it is enlarged."""
        head = self.classifier.get_parameter("weight").flatten(1)
        if isinstance(self.middle, nn.Conv2d):
            head = head @ self.middle.weight.flatten(1)
        shared_bias = self._head(head.new_zeros(1, head.shape[1], 1, 1)).flatten()
        shares = head.chunk(len(self.projections), dim=1)
        for project, share in zip(self.projections, shares, strict=True):
            weight, bias = project.get_parameter("weight"), project.get_parameter("bias")
            project.weight = nn.Parameter((share @ weight.flatten(1))[:, :, None, None])
            project.bias = nn.Parameter(share @ bias + shared_bias / len(shares))
        self.branches.main.fold()
        self.folded = True


class AgriFusionLite(Network):
    """Two mobile encoders, fused at strides 4 to 16, and a thin pyramid up to stride 2."""

    crop_px = 160

    def __init__(self, task: Task, encoder: str | None = None, *, variant: Variant) -> None:
        super().__init__(task)
        first, other = variant.streams(task.bands)
        main = TimmEncoder(encoder, first) if encoder else Mobile(first)
        self.crop_px, self.pools_globally = main.tile_px or self.crop_px, encoder is not None
        self.branches = Branches(
            task.bands,
            main,
            Mobile(other, halved=True) if other else None,
            dict.fromkeys(main.strides, LITE_WIDTH),
            fusion=variant.fusion or "aff",
            align_second=not variant.as_drawn,
            local=True,
        )
        self.projections = nn.ModuleList(
            nn.Identity() if width == LITE_WIDTH else nn.Conv2d(width, LITE_WIDTH, 1)
            for width in self.branches.widths
        )
        self.pyramid = nn.ModuleList(
            conv_bn_relu(LITE_WIDTH, w) for w in (LITE_WIDTH, LITE_WIDTH, DETAIL_WIDTH)
        )
        self.detail_bands = variant.reads(task.bands)
        self.detail = Detail(len(self.detail_bands), DETAIL_WIDTH)
        self.classifier = nn.Conv2d(DETAIL_WIDTH, len(task.channel_names), 1)

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        maps, gates = self.branches(image, present)
        *finer, x = (project(fused) for project, fused in zip(self.projections, maps, strict=True))
        for mix, fused in zip(self.pyramid, reversed(finer), strict=True):
            x = mix(fused + enlarge(x, 2))
        x = self.detail(x, select_bands(image, self.task.bands, self.detail_bands))
        return {**self.split(self.classifier(x)), **gates}

    def encoders(self) -> list[Encoder]:
        return self.branches.encoders()

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return super().band_readers() | {self.detail.stem: self.detail_bands}

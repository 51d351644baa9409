"""MSFUnet: a U-Net with multi-path feature fusion (MFF) and edge-detail focus (EDF) at every level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from timm.layers.drop import DropPath
from torch import Tensor, nn

from agriseg.networks.any_encoder import PYRAMID, TimmEncoder
from agriseg.networks.encoders import Backbone, Mobile, vgg13_deepened, vgg16
from agriseg.networks.folding import ConvThenEnlarge
from agriseg.networks.layers import (
    ChannelNorm,
    Context,
    Detail,
    ResponseNorm,
    conv_bn_relu,
    conv_relu,
    enlarge,
)
from agriseg.networks.network import Encoder, Network, Outputs, Task


@dataclass(frozen=True)
class Size:
    """What differs between the paper's decoder and the lite one."""

    widths: tuple[int, ...]
    unit: Callable[[int, int], nn.Sequential]
    expansion: int
    drop_path: float
    local: bool


PAPER = Size((512, 256, 128, 64), conv_relu, expansion=8, drop_path=0.1, local=False)
LITE = Size((64, 32, 32), conv_bn_relu, expansion=2, drop_path=0.0, local=True)
DETAIL_WIDTH = 16


@dataclass(frozen=True)
class Variant:
    mff: bool = True
    edf: bool = True
    compact: bool = False
    """What the authors' released code builds, in place of what their paper describes."""


VARIANTS = {
    "full": Variant(),
    "plain": Variant(mff=False, edf=False),
    "mff": Variant(edf=False),
    "edf": Variant(mff=False),
    "compact": Variant(compact=True),
}


class SinglePath(nn.Module):
    """U-Net's own step, which is MFF's first path alone."""

    def __init__(self, joined: int, width: int, size: Size) -> None:
        super().__init__()
        self.path = size.unit(joined, width)

    def forward(self, skip: Tensor, below: Tensor, far: Tensor) -> Tensor:
        return self.path(torch.cat([enlarge(below, 2), skip], 1))  # type: ignore[no-any-return]


class Mff(nn.Module):
    """Two paths over the skip and the level below, a third from two levels below, and learned shares."""

    def __init__(self, joined: int, far: int, far_factor: int, width: int, size: Size) -> None:
        super().__init__()
        self.near_paths = size.unit(joined, 2 * width)  # Both at once: each channel has its own ReLU.
        self.far_path = size.unit(far, width)
        self.far_factor = far_factor
        self.shares = nn.Parameter(torch.zeros(3))

    def forward(self, skip: Tensor, below: Tensor, far: Tensor) -> Tensor:
        first, second = self.near_paths(torch.cat([enlarge(below, 2), skip], 1)).chunk(2, 1)
        third = self.far_path(enlarge(far, self.far_factor))
        shares = self.shares.softmax(0)
        mixed: Tensor = shares[0] * first + shares[1] * second + shares[2] * third
        return mixed


class FoldedMff(nn.Module):
    """The paper's MFF with its shares in the weights, and no convolution of an enlarged map."""

    def __init__(self, mff: Mff, skip: int) -> None:
        super().__init__()
        near, far, shares = mff.near_paths.state_dict(), mff.far_path.state_dict(), mff.shares.softmax(0)
        # The shares are positive, so they pass through ReLU.
        weights = [share * part for share, part in zip(shares[:2], near["0.weight"].chunk(2), strict=True)]
        biases = [share * part for share, part in zip(shares[:2], near["0.bias"].chunk(2), strict=True)]
        self.from_skip = nn.ParameterList(weight[:, -skip:].clone() for weight in weights)
        self.from_below = nn.ModuleList(
            ConvThenEnlarge(weight[:, :-skip], bias, 2) for weight, bias in zip(weights, biases, strict=True)
        )
        self.from_far = ConvThenEnlarge(
            shares[2] * far["0.weight"], shares[2] * far["0.bias"], mff.far_factor
        )

    def forward(self, skip: Tensor, below: Tensor, far: Tensor) -> Tensor:
        mixed: Tensor = self.from_far(far).relu()
        for weight, from_below in zip(self.from_skip, self.from_below, strict=True):
            mixed = mixed + (F.conv2d(skip, weight, padding=1) + from_below(below)).relu()
        return mixed


class Enlarged(nn.Sequential):
    """Pointwise layers on a map enlarged by repetition. Running them `first` gives the same for far less."""

    def __init__(self, factor: int, *layers: nn.Module, first: bool) -> None:
        super().__init__(*layers)
        self.factor, self.first = factor, first

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.first else enlarge(x, self.factor, "nearest")
        for layer in self:
            x = layer(x)
        return enlarge(x, self.factor, "nearest") if self.first else x


def near_edf(below: int, width: int, stride: int, size: Size) -> nn.Sequential:
    """EDF-1, on the level below."""
    hidden = size.expansion * width
    return nn.Sequential(
        Enlarged(2, nn.Conv2d(below, hidden, 1), nn.BatchNorm2d(hidden), first=size.local),
        nn.Conv2d(hidden, hidden, 5, padding=2, groups=hidden),
        ChannelNorm(hidden, eps=1e-6),
        nn.Conv2d(hidden, width, 1),
        nn.LeakyReLU(),
        ResponseNorm(width, Context(stride if size.local else None)),
        nn.Conv2d(width, width, 1),
        DropPath(size.drop_path),
    )


def far_edf(far: int, width: int, size: Size, activation: type[nn.Module] = nn.LeakyReLU) -> Enlarged:
    """EDF-2, on the level two below."""
    return Enlarged(4, nn.Conv2d(far, width, 1), nn.BatchNorm2d(width), activation(), first=size.local)


class Level(nn.Module):
    """One step of the decoder. The deepest has none two below (`far` is None), and reuses the one below."""

    def __init__(
        self, skip: int, below: int, far: int | None, width: int, stride: int, size: Size, variant: Variant
    ) -> None:
        super().__init__()
        self.skip = skip
        self.mff: nn.Module = (
            Mff(below + skip, far or below, 4 if far else 2, width, size)
            if variant.mff
            else SinglePath(below + skip, width, size)
        )
        self.far_edf = far_edf(far, width, size) if far and variant.edf else None
        self.refine = size.unit(2 * width if self.far_edf else width, width)
        self.near_edf = near_edf(below, width, stride, size) if variant.edf else None

    def forward(self, skip: Tensor, below: Tensor, far: Tensor) -> Tensor:
        mixed = self.mff(skip, below, far)
        if self.far_edf:
            mixed = torch.cat([mixed, self.far_edf(far)], 1)
        refined: Tensor = self.refine(mixed)
        return refined + self.near_edf(below) if self.near_edf else refined

    def fold(self) -> None:
        if isinstance(self.mff, Mff):
            self.mff = FoldedMff(self.mff, self.skip)


class CompactLevel(nn.Module):
    """The released code's step: the sum of U-Net's, a ConvNeXt block on the level below, and EDF-2."""

    def __init__(self, skip: int, below: int, far: int | None, width: int, stride: int, size: Size) -> None:
        super().__init__()
        # Aligned corners shift pixels by an amount that depends on the window's size.
        self.enlarge = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=not size.local)
        self.convs = nn.Sequential(size.unit(below + skip, width), size.unit(width, width))
        self.near = Enlarged(2, nn.Conv2d(below, width, 1), nn.BatchNorm2d(width), first=size.local)
        self.block = nn.Sequential(
            nn.Conv2d(width, width, 7, padding=3, groups=width),
            ChannelNorm(width, eps=1e-6),
            nn.Conv2d(width, 4 * width, 1),
            nn.GELU(),
            ResponseNorm(4 * width, Context(stride if size.local else None)),
            nn.Conv2d(4 * width, width, 1),
        )
        self.far = far_edf(far, width, size, nn.ReLU) if far else None

    def forward(self, skip: Tensor, below: Tensor, far: Tensor) -> Tensor:
        near = self.near(below)
        total: Tensor = self.convs(torch.cat([skip, self.enlarge(below)], 1)) + near + self.block(near)
        return total + self.far(far) if self.far else total


class _Unet(Network):
    def __init__(self, task: Task, backbone: Backbone, size: Size, variant: Variant, features: int) -> None:
        super().__init__(task)
        self.backbone = backbone
        self.size_multiple, self.crop_px = backbone.strides[-1], backbone.tile_px or self.crop_px
        self.pools_globally = not size.local or isinstance(backbone, TimmEncoder)
        self.levels = nn.ModuleList()
        below, far = backbone.widths[-1], None
        for skip, stride, width in zip(
            backbone.widths[-2::-1], backbone.strides[-2::-1], size.widths, strict=True
        ):
            shape = skip, below, far, width, stride, size
            self.levels.append(CompactLevel(*shape) if variant.compact else Level(*shape, variant))
            below, far = width, below
        self.classifier = nn.Conv2d(features, len(task.channel_names), 1)

    def decode(self, image: Tensor) -> Tensor:
        *skips, below = self.backbone(image)
        far = below
        for level, skip in zip(self.levels, reversed(skips), strict=True):
            far, below = below, level(skip, below, far)
        return below  # type: ignore[no-any-return]

    def encoders(self) -> list[Encoder]:
        return self.backbone.published()


class MsfUnet(_Unet):
    """The paper's size, decoded at full resolution, or at half of it on a timm encoder."""

    crop_px = 192

    def __init__(self, task: Task, encoder: str | None = None, *, variant: Variant) -> None:
        usual = vgg16 if variant.compact else vgg13_deepened
        backbone = TimmEncoder(encoder, task.bands, PYRAMID) if encoder else usual(task.bands)
        super().__init__(task, backbone, PAPER, variant, PAPER.widths[-1])

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        return self.split(self.classifier(self.decode(image)))

    @torch.no_grad()
    def fold(self) -> None:
        for module in list(self.modules()):
            if isinstance(module, Level):
                module.fold()


class MsfUnetLite(_Unet):
    """A mobile encoder and three narrow levels, sharpened to stride 2."""

    crop_px = 160

    def __init__(self, task: Task, encoder: str | None = None, *, variant: Variant) -> None:
        backbone = TimmEncoder(encoder, task.bands) if encoder else Mobile(task.bands)
        super().__init__(task, backbone, LITE, variant, DETAIL_WIDTH)
        self.narrow = nn.Conv2d(LITE.widths[-1], DETAIL_WIDTH, 1)
        self.detail = Detail(len(task.bands), DETAIL_WIDTH)

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        return self.split(self.classifier(self.detail(self.narrow(self.decode(image)), image)))

    def band_readers(self) -> dict[nn.Conv2d, Sequence[str]]:
        return super().band_readers() | {self.detail.stem: self.task.bands}

"""Small layers that the networks share."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CELL_PX = 32
NEIGHBOURHOOD_CELLS = 5


def conv_bn_relu(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def conv_relu(inputs: int, outputs: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def enlarge(x: Tensor, factor: int, mode: str = "bilinear") -> Tensor:
    return x if factor == 1 else F.interpolate(x, scale_factor=float(factor), mode=mode)


def stage_maps(stages: Iterable[nn.Module], x: Tensor, *, pooled: bool = False) -> list[Tensor]:
    """Run stages one after another, with max-pooling between them if `pooled`, and keep each one's map."""
    maps: list[Tensor] = []
    for stage in stages:
        x = stage(F.max_pool2d(x, 2) if pooled and maps else x)
        maps.append(x)
    return maps


def _times(x: Tensor, factor: float) -> Tensor:
    """A product as a convolution, whose result ONNX Runtime keeps in its faster, blocked layout."""
    width = int(x.shape[1])
    return F.conv2d(x, torch.full((width, 1, 1, 1), factor), groups=width)


def difference(first: Tensor, second: Tensor) -> Tensor:
    """ONNX Runtime would leave its blocked layout to subtract."""
    return _times(second, -1.0) + first if torch.onnx.is_in_onnx_export() else first - second


def channel_mean(x: Tensor) -> Tensor:
    """(B, 1, H, W). ONNX Runtime would leave its blocked layout for a mean, and take it slowly."""
    if not torch.onnx.is_in_onnx_export():
        return x.mean(1, keepdim=True)
    width = int(x.shape[1])
    return F.conv2d(x, torch.full((1, width, 1, 1), 1 / width))


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels at each position of (B, C, H, W)."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Context(nn.Module):
    """The mean of a feature map over the whole input or, given the map's `stride`, over 160 pixels around.

    A fixed neighbourhood makes a large window behave like the small crops of training.
    """

    def __init__(self, stride: int | None = None) -> None:
        super().__init__()
        self.cell = None if stride is None else CELL_PX // stride

    def forward(self, x: Tensor) -> Tensor:
        if self.cell is None:
            return x.mean((2, 3), keepdim=True)
        cells = F.avg_pool2d(x, self.cell)
        reach = NEIGHBOURHOOD_CELLS // 2
        return F.avg_pool2d(cells, NEIGHBOURHOOD_CELLS, 1, reach, count_include_pad=False)

    def spread(self, pooled: Tensor) -> Tensor:
        """Make something computed from the means broadcast over the feature map."""
        if self.cell is None:
            return pooled
        return enlarge(_times(pooled, 1.0) if torch.onnx.is_in_onnx_export() else pooled, self.cell)


class ResponseNorm(nn.Module):
    """Global response normalisation: each channel is weighted by its strength against the others."""

    def __init__(self, width: int, context: Context) -> None:
        super().__init__()
        self.context = context
        self.gamma = nn.Parameter(torch.zeros(width, 1, 1))
        self.beta = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        # The root mean square has the same ratios as the paper's L2 norm, whatever the area.
        strength = (self.context(x.float() * x.float()) + 1e-12).sqrt()
        gain = 1 + self.gamma * strength / (strength.mean(1, keepdim=True) + 1e-6)
        return x * self.context.spread(gain).to(x.dtype) + self.beta


class Detail(nn.Module):
    """Sharpen stride-4 features to stride 2 with the image itself, so that seedlings and teeth survive."""

    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(bands, width, 4, stride=2, padding=1)

    def forward(self, features: Tensor, image: Tensor) -> Tensor:
        return F.relu(self.stem(image) + enlarge(features, 2))

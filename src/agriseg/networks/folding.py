"""A 3×3 convolution of a bilinearly enlarged map, done mostly on the small map."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TAPS = range(3)


class ConvThenEnlarge(nn.Module):
    """Mixing channels commutes with enlarging, so each of the nine taps mixes on the small map.

    The taps are then enlarged, shifted into place and summed, one axis at a time.
    """

    def __init__(self, weight: Tensor, bias: Tensor, factor: int) -> None:
        super().__init__()
        self.factor, self.width = float(factor), len(weight)
        self.bias = nn.Parameter(bias.clone())
        self.taps = nn.ParameterList(
            weight[:, :, row, col, None, None].clone() for col in TAPS for row in TAPS
        )
        # As a depthwise convolution, a shift fuses with the sum and keeps ONNX Runtime's blocked layout.
        self.shifts = nn.ParameterList(
            tap.repeat(len(weight), 1, 1, 1) for tap in torch.eye(3, dtype=weight.dtype)
        )

    def forward(self, small: Tensor) -> Tensor:
        def column(col: int) -> Tensor:
            mixed = [
                F.conv2d(small, self.taps[3 * col + row], self.bias if row == col == 1 else None)
                for row in TAPS
            ]
            return self._combine(mixed, down=True)

        return self._combine([column(col) for col in TAPS], down=False)

    def _combine(self, taps: list[Tensor], *, down: bool) -> Tensor:
        scale, padding = ((self.factor, 1.0), (1, 0)) if down else ((1.0, self.factor), (0, 1))
        before, total, after = (F.interpolate(tap, scale_factor=scale, mode="bilinear") for tap in taps)
        for tap, shift in ((before, self.shifts[0]), (after, self.shifts[2])):
            kernel = shift.transpose(2, 3) if down else shift
            total = total + F.conv2d(tap, kernel, padding=padding, groups=self.width)
        return total

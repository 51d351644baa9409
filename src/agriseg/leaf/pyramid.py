"""A photo at full size and halved again and again, so that each step reads no more pixels than it needs."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window

OVERVIEW_SIDE_PX = 1600


@dataclass(frozen=True)
class Pyramid:
    """RGB pictures (H, W, 3), from the photo itself down to one of at most `OVERVIEW_SIDE_PX`."""

    levels: tuple[NDArray[np.uint8], ...]

    @classmethod
    def of(cls, rgb: NDArray[np.uint8]) -> Pyramid:
        levels = [rgb]
        while max(levels[-1].shape[:2]) > OVERVIEW_SIDE_PX and min(levels[-1].shape[:2]) > 1:
            height, width = (side // 2 for side in levels[-1].shape[:2])
            even = levels[-1][: 2 * height, : 2 * width]
            levels.append(np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)))
        return cls(tuple(levels))

    @property
    def full(self) -> NDArray[np.uint8]:
        return self.levels[0]

    @property
    def overview(self) -> NDArray[np.uint8]:
        return self.levels[-1]

    @property
    def reduction(self) -> int:
        """Photo pixels per overview pixel, along a side."""
        return 1 << (len(self.levels) - 1)

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.full.shape[:2])

    def crop(self, window: Window, max_reduction: float) -> NDArray[np.uint8]:
        """A window of the photo, reduced by at most `max_reduction`."""
        level = min(max(int(max_reduction), 1).bit_length(), len(self.levels)) - 1
        row, col, height, width = (value >> level for value in window)
        return self.levels[level][Window(row, col, max(height, 1), max(width, 1)).slices]

    def from_overview(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Overview positions (N, 2) in the photo. Here and throughout, pixel centres are whole numbers."""
        return (points.astype(np.float64) + 0.5) * self.reduction - 0.5

"""Overlapping windows, and their scores faded into each other as they stream by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window


@dataclass(frozen=True)
class WindowGrid:
    """Windows anchored at an image's first pixel, `step` apart, each sharing `overlap` pixels with the next."""

    height: int
    width: int
    step: int
    overlap: int

    def __iter__(self) -> Iterator[Window]:
        size = self.step + self.overlap
        for row in range(0, max(self.height - self.overlap, 1), self.step):
            for col in range(0, max(self.width - self.overlap, 1), self.step):
                yield Window(row, col, min(size, self.height - row), min(size, self.width - col))

    def finished_part(self, window: Window) -> Window:
        """The part of a window that no later one covers. These parts cover the image once."""
        height = window.height if window.row + window.height == self.height else self.step
        width = window.width if window.col + window.width == self.width else self.step
        return Window(window.row, window.col, height, width)


class Blender:
    """Takes a grid's windows in order. It holds only the strips that later windows overlap."""

    def __init__(self, grid: WindowGrid) -> None:
        self._grid = grid
        self._ramp = ((np.arange(grid.overlap) + 0.5) / max(grid.overlap, 1)).astype(np.float32)
        self._left: NDArray[np.float32] | None = None
        self._above: dict[int, NDArray[np.float32]] = {}

    def skip(self, window: Window) -> None:
        """Pass over a window none of whose pixels is wanted."""
        self._left = None
        self._above.pop(window.col, None)

    def add(self, window: Window, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Blend `scores` (K, H, W) in place, and give those of the window's finished part."""
        overlap, part = self._grid.overlap, self._grid.finished_part(window)
        if window.col and self._left is not None:
            _fade_in(scores[:, :, :overlap], self._left, self._ramp)
        self._left = scores[:, :, part.width :].copy()
        scores = scores[:, :, : part.width]
        if window.col in self._above:
            _fade_in(scores[:, :overlap], self._above[window.col], self._ramp[:, None])
        self._above[window.col] = scores[:, part.height :].copy()
        return scores[:, : part.height]


def _fade_in(new: NDArray[np.float32], old: NDArray[np.float32], weight: NDArray[np.float32]) -> None:
    new -= old
    new *= weight
    new += old

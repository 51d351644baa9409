"""Overlapping windows, and their scores faded into each other as they stream by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window


@dataclass(frozen=True)
class Axis:
    """Windows along one side of an image: `step` apart from its first pixel, each sharing `overlap`."""

    length: int
    step: int
    overlap: int

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each window's start and size."""
        starts = range(0, max(self.length - self.overlap, 1), self.step)
        return [(start, min(self.step + self.overlap, self.length - start)) for start in starts]

    def finished(self, start: int, size: int) -> int:
        return size if start + size == self.length else self.step

    @property
    def ramp(self) -> NDArray[np.float32]:
        return ((np.arange(self.overlap) + 0.5) / max(self.overlap, 1)).astype(np.float32)


@dataclass(frozen=True)
class WindowGrid:
    rows: Axis
    cols: Axis

    def __iter__(self) -> Iterator[Window]:
        for row, height in self.rows.spans:
            for col, width in self.cols.spans:
                yield Window(row, col, height, width)

    def finished_part(self, window: Window) -> Window:
        """The part of a window that no later one covers. These parts cover the image once."""
        row, col, height, width = window
        return Window(row, col, self.rows.finished(row, height), self.cols.finished(col, width))


class Blender:
    """Takes a grid's windows in order. It holds only the strips that later windows overlap."""

    def __init__(self, grid: WindowGrid) -> None:
        self._grid = grid
        self._left: NDArray[np.float32] | None = None
        self._above: dict[int, NDArray[np.float32]] = {}

    def skip(self, window: Window) -> None:
        """Pass over a window none of whose pixels is wanted."""
        self._left = None
        self._above.pop(window.col, None)

    def add(self, window: Window, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Blend `scores` (K, H, W) in place, and give those of the window's finished part."""
        rows, cols, part = self._grid.rows, self._grid.cols, self._grid.finished_part(window)
        if window.col and self._left is not None:
            _fade_in(scores[:, :, : cols.overlap], self._left, cols.ramp)
        self._left = scores[:, :, part.width :].copy()
        scores = scores[:, :, : part.width]
        if window.col in self._above:
            _fade_in(scores[:, : rows.overlap], self._above[window.col], rows.ramp[:, None])
        self._above[window.col] = scores[:, part.height :].copy()
        return scores[:, : part.height]


def _fade_in(new: NDArray[np.float32], old: NDArray[np.float32], weight: NDArray[np.float32]) -> None:
    new -= old
    new *= weight
    new += old

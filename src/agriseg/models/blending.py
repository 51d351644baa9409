"""Overlapping windows, and their scores faded into each other as they stream by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window

type Scores = NDArray[np.float32]
type Patch = tuple[Window, Scores]
"""A place within a window, and its final scores (K, H, W)."""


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

    @property
    def is_one_window(self) -> bool:
        return all(axis.length <= axis.step + axis.overlap for axis in (self.rows, self.cols))

    def finished_part(self, window: Window) -> Window:
        """The part of a window that no later one covers. These parts cover the image once."""
        row, col, height, width = window
        return Window(row, col, self.rows.finished(row, height), self.cols.finished(col, width))


@dataclass(frozen=True)
class Rim:
    """The scores (K, H, W) of a window where it overlaps others. The sides span its whole height."""

    left: Scores
    right: Scores
    top: Scores
    bottom: Scores


def split_scores(grid: WindowGrid, window: Window, scores: Scores) -> tuple[Patch, Rim]:
    """A window's middle, which needs no other window, and its rim."""
    part = grid.finished_part(window)
    top, left = grid.rows.overlap if window.row else 0, grid.cols.overlap if window.col else 0
    between = scores[:, :, left : part.width]
    strips = scores[:, :, :left], scores[:, :, part.width :], between[:, :top], between[:, part.height :]
    middle = Window(top, left, part.height - top, part.width - left), between[:, top : part.height]
    return middle, Rim(*(strip.copy() for strip in strips))


class Blender:
    """Takes the rims of a grid's windows in order. It holds only the strips that later windows overlap."""

    def __init__(self, grid: WindowGrid) -> None:
        self._grid = grid
        self._left: Scores | None = None
        self._above: dict[int, Scores] = {}

    def skip(self, window: Window) -> None:
        """Pass over a window none of whose pixels is wanted."""
        self._left = None
        self._above.pop(window.col, None)

    def add(self, window: Window, rim: Rim) -> list[Patch]:
        """The blended top and left of the window's finished part: all that its middle lacks."""
        height, top = self._grid.finished_part(window).height, rim.top.shape[1]
        left = rim.left
        if window.col and self._left is not None:
            left = _fade_in(left, self._left, self._grid.cols.ramp)
        upper = np.concatenate([left[:, :top], rim.top], axis=2)
        if window.col in self._above:
            upper = _fade_in(upper, self._above[window.col], self._grid.rows.ramp[:, None])
        self._left, self._above[window.col] = (
            rim.right,
            np.concatenate([left[:, height:], rim.bottom], axis=2),
        )
        strips = (0, upper), (top, left[:, top:height])
        return [(Window(row, 0, *strip.shape[1:]), strip) for row, strip in strips if strip.size]


def _fade_in(new: Scores, old: Scores, weight: NDArray[np.float32]) -> Scores:
    return (new - old) * weight + old

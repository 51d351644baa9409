"""The types through which every image is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.url import Location

NODATA = 255
"""In a class map: outside the flight, or not labelled. Never a class."""


class Window(NamedTuple):
    """A rectangle of pixels."""

    row: int
    col: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.col, self.col + self.width)

    def slices_in(self, outer: Window) -> tuple[slice, slice]:
        """Its place in an array that holds the window `outer`."""
        return self._replace(row=self.row - outer.row, col=self.col - outer.col).slices


def tile(height: int, width: int, size: int) -> Iterator[Window]:
    """Cover an image with windows of at most `size` pixels a side, row by row."""
    for row in range(0, height, size):
        for col in range(0, width, size):
            yield Window(row, col, min(size, height - row), min(size, width - col))


@dataclass(frozen=True)
class Pixels:
    """Band values (C, H, W), finite everywhere, and which pixels (H, W) hold imagery."""

    values: NDArray[Any]
    valid: NDArray[np.bool_]


class Imagery(Protocol):
    """An image of any size whose bands are read by name, a window at a time."""

    @property
    def path(self) -> Location: ...

    @property
    def bands(self) -> tuple[str, ...]:
        """The bands whose names are known, such as ("nir", "green", "red")."""

    @property
    def height(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def gsd_m(self) -> float | None:
        """The side of a pixel on the ground, if it is known."""

    def read(self, window: Window, bands: Sequence[str]) -> Pixels:
        """Read `bands`, in that order, within a window that lies inside the image."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class ArrayImagery:
    """Imagery that is held in memory."""

    path: Location
    bands: tuple[str, ...]
    pixels: Pixels
    gsd_m: float | None = None

    @property
    def height(self) -> int:
        return int(self.pixels.valid.shape[0])

    @property
    def width(self) -> int:
        return int(self.pixels.valid.shape[1])

    def read(self, window: Window, bands: Sequence[str]) -> Pixels:
        rows, cols = window.slices
        order = [self.bands.index(band) for band in bands]
        return Pixels(self.pixels.values[order, rows, cols], self.pixels.valid[rows, cols])

    def close(self) -> None:
        """There is no file to close."""

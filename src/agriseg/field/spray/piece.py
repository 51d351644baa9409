"""One window of the map, placed among the sprayer's cells."""

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from agriseg.field.spray.cells import Cells, Floats, Indices
from agriseg.field.spray.class_map import ClassMap
from agriseg.imagery.pixels import Window


class Piece:
    """The window must be small enough to count as flat. Masks have its size."""

    def __init__(self, class_map: ClassMap, window: Window, cells: Cells) -> None:
        self.window, self.classes = window, class_map.read(window)
        self._grid, self._cells = class_map.grid, cells
        half = np.array([window.width, window.height]) / 2
        probes = (window.col, window.row) + half * [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]
        centre, left, right, top, bottom = cells.from_degrees(class_map.to_degrees(probes))
        across, down = (right - left) / window.width, (bottom - top) / window.height
        corner = centre - half[0] * across - half[1] * down
        self._to_plane = Affine(across[0], down[0], corner[0], across[1], down[1], corner[1])

    def area_m2(self, mask: NDArray[np.bool_]) -> float:
        return self._grid.area_m2(self.window, mask) or 0.0

    def centres(self, rows: Indices, cols: Indices) -> tuple[Floats, Floats]:
        """Of these pixels, on the cells' plane."""
        x, y = self._to_plane @ (cols + 0.5, rows + 0.5)
        return x, y

    def mark(
        self, values: NDArray[np.uint8], level: int, mask: NDArray[np.bool_], reach_m: float = 0
    ) -> None:
        """Raise to `level` every cell within `reach_m` of a pixel of the mask."""
        if mask.any():
            x, y = self._to_plane @ _rectangles(mask)
            self._cells.mark_crowd(values, level, x, y, reach_m)


def _rectangles(mask: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """A mask as rectangles, one for each run of pixels in a row: their corners' columns and rows (4, N)."""
    height, width = mask.shape
    if mask.all():
        left, right, top, bottom = np.array([[0], [width], [0], [height]])
    else:
        line = np.pad(mask, [(0, 0), (1, 1)]).ravel()
        rows, cols = np.divmod(np.flatnonzero(line[1:] != line[:-1]), width + 2)
        left, right, top, bottom = cols[::2], cols[1::2], rows[::2], rows[::2] + 1
    return np.array([left, right, right, left], float), np.array([top, top, bottom, bottom], float)

"""Planter skips: bare stretches within the crop's rows, found while the map streams by."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import product

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import NODATA
from agriseg.models.rows import CELL_M, CROP, SOIL, TILE_CELLS, Rows, find_rows
from agriseg.models.windows import Block

ZONE_COLUMNS = ("row_gaps", "row_gaps_m")
SHORTEST_M, LONGEST_M = 0.5, 5.0
"""Shorter stretches are ordinary spaces between plants; longer ones are tramlines or lost stands."""

_METRE_CELLS = round(1 / CELL_M)
_LEAST_STAND_M = 0.3
"""This much crop must follow on either side of a gap. A stray plant beyond a row's end is not enough."""
_LEAST_SOIL = 0.75
"""Under weeds or outside the flight, nobody can see whether the crop is missing."""
_DOUBT_CELLS = 2.5
"""Two tiles may place the middle of a gap on their border this far apart."""
_MARGIN_CELLS = round(LONGEST_M / 2 / CELL_M) + _METRE_CELLS
_ACROSS_CELLS = round(TILE_CELLS * math.sqrt(2)) + 20
_ALONG_CELLS = _ACROSS_CELLS + 2 * _MARGIN_CELLS


@dataclass(frozen=True)
class Gap:
    """`col` and `row` are the gap's middle, in the raster's pixels."""

    col: float
    row: float
    length_m: float


@dataclass(frozen=True)
class RowTile:
    """`box` is left, top, right and bottom, in the raster's pixels."""

    box: tuple[float, float, float, float]
    spacing_m: float


class RowGaps:
    """Takes a map's blocks in order. It holds one strip of the crop's cover, at CELL_M per cell.

    After the last block, `gaps` is complete, and `tiles` lists the ground that showed rows and was searched.
    """

    def __init__(self, grid: Grid, pixel_sides_m: tuple[float, float]) -> None:
        self.gaps: list[Gap] = []
        self.tiles: list[RowTile] = []
        self._grid = grid
        self._taken: set[tuple[int, int]] = set()
        self._row_scale, self._col_scale = (side_m / CELL_M for side_m in pixel_sides_m)
        # Crop and soil cover. It starts one margin above the next line of tiles.
        self._strip = np.zeros((_MARGIN_CELLS, round(grid.width * self._col_scale), 2), np.uint8)
        self._strip_top = -_MARGIN_CELLS

    def add(self, block: Block) -> None:
        row, col, height, width = block.window
        top, bottom = (round(edge * self._row_scale) - self._strip_top for edge in (row, row + height))
        left, right = (round(edge * self._col_scale) for edge in (col, col + width))
        if col == 0:
            self._strip = np.pad(self._strip, ((0, bottom - len(self._strip)), (0, 0), (0, 0)))
        if bottom > top and right > left and block.classes.min() != NODATA:
            for layer, mask in enumerate((block.classes == CROP, block.classes == SOIL)):
                self._strip[top:bottom, left:right, layer] = cv2.resize(
                    mask.view(np.uint8) * np.uint8(255),
                    (right - left, bottom - top),
                    interpolation=cv2.INTER_AREA,
                )
        if col + width == self._grid.width:
            ended = row + height == self._grid.height
            while len(self._strip) > _MARGIN_CELLS + (0 if ended else TILE_CELLS + _MARGIN_CELLS):
                self._search_line_of_tiles()
                self._strip, self._strip_top = self._strip[TILE_CELLS:], self._strip_top + TILE_CELLS

    def _search_line_of_tiles(self) -> None:
        height, width, _ = self._strip.shape
        for left in range(0, width, TILE_CELLS):
            # A sliver at the raster's edge is too thin to show rows, and borrows its neighbour's.
            row = max(min(_MARGIN_CELLS, height - TILE_CELLS), -self._strip_top, 0)
            col = max(min(left, width - TILE_CELLS), 0)
            crop = self._strip[row : row + TILE_CELLS, col : col + TILE_CELLS, 0]
            if rows := find_rows(np.divide(crop, 255, dtype=np.float32)):
                self._search_tile(left, rows)

    def _search_tile(self, left: int, rows: Rows) -> None:
        top = self._strip_top + _MARGIN_CELLS
        start, end = self._to_pixels(left, top), self._to_pixels(left + TILE_CELLS, top + TILE_CELLS)
        self.tiles.append(RowTile((*start, *end), rows.spacing_m))
        first = max(left - _MARGIN_CELLS, 0)
        surroundings = self._strip[:, first : left + TILE_CELLS + _MARGIN_CELLS]
        centre = complex(left - first, _MARGIN_CELLS) + TILE_CELLS * (0.5 + 0.5j)
        for middle, length_m in _gaps_around(surroundings, centre, rows):
            offset = middle - centre
            if max(abs(offset.real), abs(offset.imag)) <= TILE_CELLS / 2 + _DOUBT_CELLS:
                self._keep_once(first + middle.real + 0.5, self._strip_top + middle.imag + 0.5, length_m)

    def _keep_once(self, col_cell: float, row_cell: float, length_m: float) -> None:
        col, row = round(col_cell / _DOUBT_CELLS), round(row_cell / _DOUBT_CELLS)
        if self._taken.isdisjoint(product(range(col - 1, col + 2), range(row - 1, row + 2))):
            self._taken.add((col, row))
            self.gaps.append(Gap(*self._to_pixels(col_cell, row_cell), length_m))

    def _to_pixels(self, col_cell: float, row_cell: float) -> tuple[float, float]:
        return col_cell / self._col_scale, row_cell / self._row_scale

    def per_zone(self, zones: shapely.STRtree) -> list[dict[str, object]]:
        """ZONE_COLUMNS for each zone, from the gaps whose middle it holds; empty where it showed no rows."""
        count = len(zones.geometries)
        boxes = shapely.box(*np.reshape([tile.box for tile in self.tiles], (-1, 4)).T)
        searched = np.bincount(zones.query(boxes, "intersects")[1], minlength=count) > 0
        cols, rows, lengths_m = np.reshape([astuple(gap) for gap in self.gaps], (-1, 3)).T
        gap, zone = zones.query(shapely.points(cols, rows), "within")
        totals = zip(
            np.bincount(zone, None, count).tolist(),
            np.bincount(zone, lengths_m[gap], count).round(1).tolist(),
            strict=True,
        )
        return [
            dict(zip(ZONE_COLUMNS, total, strict=True)) if known else {}
            for total, known in zip(totals, searched, strict=True)
        ]


def _gaps_around(strip: NDArray[np.uint8], centre: complex, rows: Rows) -> Iterator[tuple[complex, float]]:
    """The middle (column + i row) and length of the gaps near `centre`."""
    across, along = rows.across, rows.across * -1j
    origin = centre - along * (_ALONG_CELLS // 2) - across * (_ACROSS_CELLS // 2)
    to_strip = np.array([[along.real, across.real, origin.real], [along.imag, across.imag, origin.imag]])
    # Turned so that the rows run from left to right.
    turned = cv2.warpAffine(
        strip, to_strip, (_ALONG_CELLS, _ACROSS_CELLS), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    crop, soil = np.asarray(turned[..., 0], np.uint8), turned[..., 1] > 127
    band = np.ones((2 * round(0.2 / abs(rows.wave)) + 1, 1), np.uint8)
    near_crop = cv2.dilate(crop, band) > 80
    steps = np.arange(_ALONG_CELLS)
    for line in _row_lines(crop, abs(rows.wave)):
        for start, stop in _bare_runs(near_crop[line, steps], soil[line, steps]):
            middle = (start + stop - 1) / 2
            yield origin + along * middle + across * line[int(middle)], (stop - start) * CELL_M


def _row_lines(crop: NDArray[np.uint8], rows_per_cell: float) -> NDArray[np.intp]:
    """Follow rows that run roughly from left to right, bends included: each one's height in every column."""
    height, width = crop.shape
    carrier = np.exp(2j * np.pi * rows_per_cell * np.arange(height)).astype(np.complex64)[:, None]
    local = (crop * carrier.conj()).view(np.float32).reshape(height, width, 2)
    for _ in range(2):
        local = np.asarray(cv2.blur(local, (2 * _METRE_CELLS + 1, round(2 / rows_per_cell))), np.float32)
    offset = local.view(np.complex64)[..., 0]
    phase = np.angle(offset[:, width // 2] * carrier[:, 0])
    starts = np.flatnonzero((phase[:-1] < 0) & (phase[1:] >= 0) & (np.diff(phase) < np.pi))
    starts += np.abs(phase[starts + 1]) < np.abs(phase[starts])
    drift = np.unwrap(np.angle(offset[starts])) / (2 * np.pi * rows_per_cell)
    lines = np.rint(starts[:, None] - drift + drift[:, width // 2, None])
    return np.asarray(np.clip(lines, 0, height - 1), np.intp)


def _bare_runs(crop: NDArray[np.bool_], soil: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    plants = np.flatnonzero(crop)
    lengths_m = (np.diff(plants) - 1) * CELL_M
    for index in np.flatnonzero((lengths_m >= SHORTEST_M) & (lengths_m <= LONGEST_M)):
        start, stop = int(plants[index]) + 1, int(plants[index + 1])
        stand_m = min(index + 1, len(plants) - index - 1) * CELL_M
        if stand_m >= _LEAST_STAND_M and soil[start:stop].mean() >= _LEAST_SOIL:
            yield start, stop

"""Whether a scene shows crop rows, and what a map says about them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agriseg.field.row_gaps import RowGaps
from agriseg.imagery.pixels import Window
from agriseg.models.prepare import resize
from agriseg.models.rows import CELL_M, NARROWEST_M, TILE_CELLS, WIDEST_M, find_rows
from agriseg.models.windows import LARGEST_WINDOW_PX, Segmentation

SMALLEST_SCENE_M = 2.5
"""A narrower scene holds too few rows to say that it has none."""
NO_ROWS_NOTE = (
    f"No crop rows, {NARROWEST_M:g} to {WIDEST_M:g} m apart, were found, as in cereals, a closed canopy or "
    "stubble. The model cannot tell crop from weed without them, so the map shows vegetation only."
)
UNCHECKED_NOTE = (
    "The image is too small, or of unknown scale, to check for crop rows. Crop and weed were told apart by "
    "the plants' look alone, which is less sure."
)

_ENOUGH_TILES_WITH_ROWS = 3
_MOST_GROWN_TILES, _MOST_TILES = 16, 48
_LEAST_COVER = 0.005
_LEAST_SHARE_WITH_ROWS = 1 / 3
"""Of the tiles that have plants. Headlands have no rows; a strip of maize beside cereals is too little."""


@dataclass(frozen=True)
class RowFigures:
    """`found` is None where it could not be checked. What was not measured is None."""

    found: bool | None
    spacing_m: float | None = None
    gaps: int | None = None
    gaps_m: float | None = None

    @property
    def notes(self) -> list[str]:
        return {True: [], False: [NO_ROWS_NOTE], None: [UNCHECKED_NOTE]}[self.found]


def shows_rows(segmentation: Segmentation, pixel_sides_m: tuple[float, float] | None) -> bool | None:
    """Judge by tiles from all over the scene. A field of rows is recognised after a few."""
    shape = segmentation.imagery.height, segmentation.imagery.width
    if pixel_sides_m is None or np.multiply(shape, pixel_sides_m).min() < SMALLEST_SCENE_M:
        return None
    seen = grown = with_rows = 0
    for window in _spread_tiles(shape, pixel_sides_m):
        plants = segmentation.plants_in(window)
        if plants is None:
            continue
        rows, cols = (
            np.rint(np.multiply(plants.shape, pixel_sides_m) / CELL_M).clip(1, TILE_CELLS).astype(int)
        )
        cover = resize(plants.astype(np.float32), (rows, cols))
        has_rows = find_rows(cover) is not None
        seen, with_rows = seen + 1, with_rows + has_rows
        grown += has_rows or bool(cover.mean() >= _LEAST_COVER)
        if (
            with_rows >= max(_ENOUGH_TILES_WITH_ROWS, grown / 2)
            or grown == _MOST_GROWN_TILES
            or seen == _MOST_TILES
        ):
            break
    return with_rows >= max(1, _LEAST_SHARE_WITH_ROWS * grown)


def _spread_tiles(shape: tuple[int, int], pixel_sides_m: Sequence[float]) -> Iterator[Window]:
    """Tiles that cover the image, in an order whose every beginning is spread evenly over it."""
    sides = np.minimum(np.rint(TILE_CELLS * CELL_M / np.array(pixel_sides_m)), shape).clip(
        1, LARGEST_WINDOW_PX
    )
    height, width = map(int, sides)
    tops, lefts = (
        np.linspace(0, length - side, math.ceil(length / side), dtype=int)
        for length, side in zip(shape, (height, width), strict=True)
    )
    # Multiples of two unrelated irrational numbers rank the tiles, as in an ordered dither.
    rank = (np.arange(len(tops))[:, None] * 0.5698403 + np.arange(len(lefts)) * 0.7548777) % 1
    for row, col in zip(*np.unravel_index(np.argsort(rank, axis=None), rank.shape), strict=True):
        yield Window(int(tops[row]), int(lefts[col]), height, width)


def row_figures(found: bool | None, gaps: RowGaps | None) -> RowFigures:
    """The figures after the last block of the map."""
    if gaps is None or not gaps.tiles:
        return RowFigures(found)
    spacing_m = float(np.median([tile.spacing_m for tile in gaps.tiles]))
    return RowFigures(
        found, round(spacing_m, 2), len(gaps.gaps), round(sum(gap.length_m for gap in gaps.gaps), 1)
    )

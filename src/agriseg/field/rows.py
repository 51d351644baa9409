"""Whether a scene shows crop rows, and what a map says about them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agriseg.field.row_gaps import RowGaps
from agriseg.imagery.pixels import Window
from agriseg.models.rows import CELL_M, NARROWEST_M, TILE_CELLS, WIDEST_M, grow_in_rows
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
    """Judge by tiles from all over the scene."""
    shape = segmentation.imagery.height, segmentation.imagery.width
    if pixel_sides_m is None or np.multiply(shape, pixel_sides_m).min() < SMALLEST_SCENE_M:
        return None
    tiles = map(segmentation.plants_in, _spread_tiles(shape, pixel_sides_m))
    return grow_in_rows((plants for plants in tiles if plants is not None), pixel_sides_m)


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

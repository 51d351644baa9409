"""The ground that regions cover, so that no ground lies on both sides of a split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.sample import Region
from agriseg.datasets.survey import Survey

_FEWEST_PLACES = 3
_MOST_SHARED = 0.1


@dataclass(frozen=True)
class Footprints:
    """Each region's CRS by number (N,) and its corners (N, 2), which are NaN if it has no place."""

    systems: NDArray[np.int64]
    south_west: NDArray[np.float64]
    north_east: NDArray[np.float64]

    @classmethod
    def of(cls, found: Survey, regions: Sequence[Region]) -> Self:
        numbers: dict[str, int] = {}
        systems, corners = np.zeros(len(regions), np.int64), np.full((len(regions), 4, 2), np.nan)
        for index, region in enumerate(regions):
            if grid := found.samples[region.sample].grid:
                row, col, height, width = region.window
                systems[index] = numbers.setdefault(grid.crs.to_wkt(), len(numbers))
                corners[index] = [
                    grid.transform @ (x, y) for x in (col, col + width) for y in (row, row + height)
                ]
        # Tiles that all claim one spot have a nominal georeference, or none worth splitting by.
        if len(np.unique(corners[~np.isnan(corners[:, 0, 0])], axis=0)) < _FEWEST_PLACES:
            corners[:] = np.nan
        return cls(systems, corners.min(axis=1), corners.max(axis=1))

    @property
    def is_placed(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.south_west[:, 0]))

    def places(self) -> dict[int, tuple[float, ...]]:
        """By the region's index, a key that only the same ground has."""
        keys = np.column_stack([self.systems, self.south_west, self.north_east])
        return {index: tuple(keys[index]) for index in np.flatnonzero(self.is_placed).tolist()}

    def neighbourhoods(self, is_tile: NDArray[np.bool_], tiles_a_side: int) -> dict[int, tuple[float, ...]]:
        """By the tile's index, the square of neighbouring tiles that its centre lies in."""
        tiles = np.flatnonzero(is_tile & self.is_placed)
        if not tiles.size:
            return {}
        low, high = self.south_west[tiles], self.north_east[tiles]
        side = tiles_a_side * np.median((high - low)[:, 0])
        squares = np.column_stack([self.systems[tiles], ((low + high) / 2 - low.min(axis=0)) // side])
        return dict(zip(tiles.tolist(), map(tuple, squares), strict=True))

    def overlapping(self, is_held: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The regions of which over a tenth is held-out ground, as with overlapping tiles or flights."""
        low, high = self.south_west, self.north_east
        shared = np.zeros(len(low))
        for held in np.flatnonzero(is_held & self.is_placed):
            across, up = (np.minimum(high, high[held]) - np.maximum(low, low[held])).clip(min=0).T
            shared += across * up * (self.systems == self.systems[held])
        return np.asarray(shared > _MOST_SHARED * (high - low).prod(axis=1))

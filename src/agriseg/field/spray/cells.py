"""The sprayer's cells, and exactly which of them a shape reaches.

Cells follow latitude and longitude, as ISOXML demands. Every format is written from these same cells,
so nothing is ever resampled.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from agriseg.field.outlines import outlines
from agriseg.imagery.ground import metres_per_degree

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Polygons = NDArray[np.object_]

DECIMALS = 9
"""Of a degree: all that ISOXML keeps. A cell size that a terminal rounded would shift the far cells."""
_BATCH = 4096
_ROUND_STRIDES = (64, 8, 1)


@dataclass(frozen=True)
class Cells:
    """A grid whose row 0 is the southernmost. Its plane is in metres east and north of its corner."""

    west: float
    south: float
    width_deg: float
    height_deg: float
    width_m: float
    height_m: float
    rows: int
    cols: int

    @classmethod
    def covering(cls, bounds_deg: tuple[float, float, float, float], cell_m: float, margin_m: float) -> Self:
        west, south, east, north = bounds_deg
        east_m_per_deg, north_m_per_deg = metres_per_degree((south + north) / 2)
        width, height = round(cell_m / east_m_per_deg, DECIMALS), round(cell_m / north_m_per_deg, DECIMALS)
        west = math.floor((west - margin_m / east_m_per_deg) * 10**DECIMALS) / 10**DECIMALS
        south = math.floor((south - margin_m / north_m_per_deg) * 10**DECIMALS) / 10**DECIMALS
        rows = math.ceil((north + margin_m / north_m_per_deg - south) / height)
        cols = math.ceil((east + margin_m / east_m_per_deg - west) / width)
        return cls(west, south, width, height, width * east_m_per_deg, height * north_m_per_deg, rows, cols)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def area_m2(self) -> float:
        """Of one cell."""
        return self.width_m * self.height_m

    @property
    def _m_per_deg(self) -> Floats:
        return np.array([self.width_m / self.width_deg, self.height_m / self.height_deg])

    def from_degrees(self, points: Floats) -> Floats:
        """(N, 2) longitudes and latitudes to the plane."""
        return (points - (self.west, self.south)) * self._m_per_deg

    def to_degrees(self, points: Floats) -> Floats:
        return np.asarray(points / self._m_per_deg + (self.west, self.south))

    def values_at(self, values: NDArray[np.uint8], x: Floats, y: Floats) -> NDArray[np.uint8]:
        """The value of the cell under each point, and 0 off the grid."""
        row, col = np.floor(y / self.height_m).astype(np.intp), np.floor(x / self.width_m).astype(np.intp)
        on_grid = (row >= 0) & (row < self.rows) & (col >= 0) & (col < self.cols)
        return np.asarray(values[row * on_grid, col * on_grid] * on_grid)

    def mark(self, values: NDArray[np.uint8], level: int, x: Floats, y: Floats, reach_m: float = 0) -> None:
        """Raise to `level` every cell within `reach_m` of any of N convex shapes with corners x, y (K, N)."""
        first_rows, end_rows = _covering(
            y.min(axis=0) - reach_m, y.max(axis=0) + reach_m, self.height_m, self.rows
        )
        counts = end_rows - first_rows
        ends = np.cumsum(counts)
        # A convex shape reaches one unbroken span in each row of cells. Take (shape, row) pairs in batches.
        for start in range(0, int(counts.sum()), _BATCH):
            pairs = np.arange(start, min(start + _BATCH, int(ends[-1])))
            shape = np.searchsorted(ends, pairs, "right")
            row = end_rows[shape] - (ends[shape] - pairs)
            above_row = y.take(shape, axis=1) - row * self.height_m
            west, east = _span(x.take(shape, axis=1), above_row, self.height_m, reach_m)
            _raise_spans(values, level, row, *_covering(west, east, self.width_m, self.cols))

    def mark_crowd(self, values: NDArray[np.uint8], level: int, x: Floats, y: Floats, reach_m: float) -> None:
        """`mark`, for many shapes close together. After a sample, most have nothing to add."""
        rows = _covering(y.min(axis=0) - reach_m, y.max(axis=0) + reach_m, self.height_m, self.rows)
        cols = _covering(x.min(axis=0) - reach_m, x.max(axis=0) + reach_m, self.width_m, self.cols)
        boxes, due = np.stack([*rows, *cols]), np.arange(x.shape[1])
        for stride in _ROUND_STRIDES:
            sample, due = due[::stride], np.delete(due, slice(None, None, stride))
            self.mark(values, level, x.take(sample, axis=1), y.take(sample, axis=1), reach_m)
            if not due.size:
                return
            due = due[_holds_lower(values, level, *boxes.take(due, axis=1))]

    def meeting(self, area: shapely.Geometry) -> NDArray[np.bool_]:
        """The cells that share any ground with polygons on the plane."""
        return self._centred_in(area) | self._crossed_by_edge(area)

    def within(self, area: shapely.Geometry) -> NDArray[np.bool_]:
        """The cells that lie wholly in polygons on the plane."""
        return self._centred_in(area) & ~self._crossed_by_edge(area)

    def _centred_in(self, area: shapely.Geometry) -> NDArray[np.bool_]:
        inside = np.zeros(self.shape, np.uint8)
        if not area.is_empty:
            rasterize([area], out=inside, transform=Affine.scale(self.width_m, self.height_m))
        return inside.view(bool)

    def _crossed_by_edge(self, area: shapely.Geometry) -> NDArray[np.bool_]:
        points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(area)), return_index=True)
        edges = np.stack([points[:-1], points[1:]])[:, ring[:-1] == ring[1:]]
        crossed = np.zeros(self.shape, np.uint8)
        self.mark(crossed, 1, edges[..., 0], edges[..., 1])
        return crossed.view(bool)

    def polygons(self, selected: NDArray[np.bool_]) -> Polygons:
        """These cells, merged where they share an edge, on the plane."""
        _, labels = cv2.connectedComponents(selected.view(np.uint8), connectivity=4)
        merged = outlines(np.asarray(labels, np.int32))
        return np.asarray(shapely.transform(merged, lambda corners: corners * (self.width_m, self.height_m)))


def _covering(low: Floats, high: Floats, size: float, count: int) -> tuple[Indices, Indices]:
    """Of `count` cells in a line, the first that each stretch meets, and the one after the last."""
    first = np.clip(np.floor(low / size), 0, count)
    return first.astype(np.intp), np.clip(np.floor(high / size) + 1, first, count).astype(np.intp)


def _holds_lower(
    values: NDArray[np.uint8], level: int, top: Indices, bottom: Indices, left: Indices, right: Indices
) -> NDArray[np.bool_]:
    """Which of the boxes [top:bottom, left:right] hold a value below `level`."""
    row, col = top.min(), left.min()
    is_lower = values[row : bottom.max(), col : right.max()] < level
    if not is_lower.any():
        return np.zeros(len(top), bool)
    sums = np.asarray(cv2.integral(is_lower.view(np.uint8)), np.int32)
    top, bottom, left, right = top - row, bottom - row, left - col, right - col
    return np.asarray(sums[bottom, right] - sums[top, right] > sums[bottom, left] - sums[top, left])


def _span(x: Floats, y: Floats, top: float, reach: float) -> tuple[Floats, Floats]:
    """How far west and east convex shapes (K, N), grown by `reach`, extend between y = 0 and y = `top`.

    Slide a disc along an edge. Its furthest point within the strip is concave in the disc's position, and
    peaks where the disc's tangent parallel to the edge leaves the strip, or else at the nearer end.
    """
    next_x, next_y = np.roll(x, 1, axis=0), np.roll(y, 1, axis=0)
    across, up = next_x - x, next_y - y
    lowest, highest = np.minimum(y, next_y), np.maximum(y, next_y)
    misses = (highest < -reach) | (lowest > top + reach)
    overshoot = reach * np.abs(across) / np.maximum(np.sqrt(across**2 + up**2), 1e-30)
    extremes = []
    for side in (-1, 1):
        outwards = side * across
        centre_y = np.clip(np.where(outwards * up > 0, top + overshoot, -overshoot), lowest, highest)
        along = np.divide(centre_y - y, up, out=(outwards > 0).astype(float), where=up != 0)
        gap = np.maximum(np.maximum(-centre_y, centre_y - top), 0)
        furthest = side * x + along * outwards + np.sqrt(np.maximum(reach**2 - gap**2, 0))
        furthest[misses] = -np.inf
        extremes.append(side * furthest.max(axis=0))
    return extremes[0], extremes[1]


def _raise_spans(values: NDArray[np.uint8], level: int, row: Indices, left: Indices, right: Indices) -> None:
    region = values[row.min() : row.max() + 1, left.min() : right.max()]
    steps = np.zeros((region.shape[0], region.shape[1] + 1), np.int16)
    np.add.at(steps, (row - row.min(), left - left.min()), np.int16(1))
    np.add.at(steps, (row - row.min(), right - left.min()), np.int16(-1))
    np.maximum(region, level, out=region, where=steps.cumsum(axis=1, dtype=np.int16)[:, :-1] > 0)

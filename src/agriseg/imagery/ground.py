"""Where pixels lie, and how large they truly are on the ground."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agriseg.imagery.pixels import Window

WGS84_RADIUS_M, _WGS84_ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014
_SURVEY_TOLERANCE = 0.005
"""A projection this near the truth in area (UTM, state planes) is taken at face value, as in a GIS."""
_SMALL_LATTICE, _LARGE_LATTICE = (3, 3), (129, 17)


def metres_per_degree(latitude_deg: float) -> tuple[float, float]:
    """Eastward and northward, on WGS 84."""
    latitude = math.radians(latitude_deg)
    flattening = 1 - _WGS84_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    across = math.radians(WGS84_RADIUS_M) / math.sqrt(flattening)
    return across * math.cos(latitude), across * (1 - _WGS84_ECCENTRICITY_SQUARED) / flattening


@dataclass(frozen=True)
class Grid:
    """A raster's size and place. `transform` is an Affine from (col, row) to `crs`, a rasterio CRS or None.

    `stated_gsd_m` is the user's word on the pixel size. It counts only where the CRS gives none.
    """

    height: int
    width: int
    transform: Any
    crs: Any = None
    stated_gsd_m: float | None = None

    @property
    def is_georeferenced(self) -> bool:
        """Whether the file itself tells the size of its pixels."""
        return self._measured is not None

    @property
    def crs_name(self) -> str | None:
        """The CRS's code, such as EPSG:32632, or else its name."""
        if not self.crs:
            return None
        code = self.crs.to_authority(confidence_threshold=90)
        return ":".join(code) if code else str(self.crs.to_wkt().split('"')[1])

    @property
    def pixel_sides_m(self) -> tuple[float, float] | None:
        """The height and width of the central pixel on the ground. In degrees they are far from equal."""
        if self._measured:
            return self._measured.sides_m
        return None if self.stated_gsd_m is None else (self.stated_gsd_m, self.stated_gsd_m)

    @property
    def gsd_m(self) -> float | None:
        """The side of a square with the central pixel's ground area."""
        area = self.pixel_areas_m2(self.height / 2, self.width / 2)
        return None if area is None else float(f"{math.sqrt(area):.9g}")

    def pixel_areas_m2(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.float64] | None:
        """The ground area of one pixel at each position (in pixels from the corner); None without a scale."""
        rows, cols = np.broadcast_arrays(np.asarray(rows, float), np.asarray(cols, float))
        if self._measured is None:
            return None if self.stated_gsd_m is None else np.full(rows.shape, self.stated_gsd_m**2)
        lattice = self._measured.areas_m2
        if lattice.size == 1:
            return np.full(rows.shape, lattice.item())
        top, down = _cell_and_share(rows / self.height, lattice.shape[0])
        left, across = _cell_and_share(cols / self.width, lattice.shape[1])
        upper = lattice[top, left] * (1 - across) + lattice[top, left + 1] * across
        lower = lattice[top + 1, left] * (1 - across) + lattice[top + 1, left + 1] * across
        return np.asarray(upper * (1 - down) + lower * down)

    def row_areas_m2(self, window: Window) -> NDArray[np.float64] | None:
        """The ground area of one pixel in each row of `window`, (H,)."""
        return self.pixel_areas_m2(window.row + 0.5 + np.arange(window.height), window.col + window.width / 2)

    def area_m2(self, window: Window, selected: NDArray[np.bool_]) -> float | None:
        """The ground area of the `selected` pixels (H, W) of `window`."""
        areas = self.row_areas_m2(window)
        if areas is None:
            return None
        if areas[0] == areas[-1] == areas[len(areas) // 2]:
            return float(areas[0] * np.count_nonzero(selected))
        return float(areas @ selected.sum(axis=1))

    @cached_property
    def _measured(self) -> _Measured | None:
        return _measure(self) if self.crs and self.transform.determinant else None


def pixel_grid(height: int, width: int, gsd_m: float | None = None) -> Grid:
    """The grid of an image that has no place on Earth: its coordinates are columns and rows."""
    from affine import Affine

    return Grid(height, width, Affine.identity(), None, gsd_m)


@dataclass(frozen=True)
class _Measured:
    areas_m2: NDArray[np.float64]
    """One pixel's area on a lattice from corner to corner, or (1, 1) if it is the same everywhere."""
    sides_m: tuple[float, float]


def _cell_and_share(position: NDArray[Any], nodes: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    cell = np.clip(np.floor(position * (nodes - 1)), 0, nodes - 2).astype(np.intp)
    return cell, position * (nodes - 1) - cell


def _measure(grid: Grid) -> _Measured | None:
    if grid.crs.is_geographic:
        return _on_ellipsoid(grid)
    nominal = _at_face_value(grid)
    true = _on_ellipsoid(grid) if grid.crs.is_projected else None
    if true and nominal and np.allclose(true.areas_m2, nominal.areas_m2, rtol=_SURVEY_TOLERANCE, atol=0):
        return nominal
    return true or nominal


def _at_face_value(grid: Grid) -> _Measured | None:
    unit, metres = grid.crs.units_factor
    if unit == "unknown":
        return None
    step = grid.transform
    sides = (math.hypot(step.b, step.e) * metres, math.hypot(step.a, step.d) * metres)
    return _Measured(np.full((1, 1), abs(step.determinant) * metres**2), sides)


def _on_ellipsoid(grid: Grid) -> _Measured | None:
    """Across a farm, a pixel's area changes too little to need the large lattice."""
    rough = _on_lattice(grid, _SMALL_LATTICE)
    is_even = rough is None or np.ptp(rough.areas_m2) < 0.002 * rough.areas_m2.max()
    return rough if is_even else _on_lattice(grid, _LARGE_LATTICE)


def _on_lattice(grid: Grid, nodes: tuple[int, int]) -> _Measured | None:
    """Measure a pixel at every lattice node, by where its edges' midpoints lie in space."""
    rows, cols = np.meshgrid(
        np.linspace(0, grid.height, nodes[0]), np.linspace(0, grid.width, nodes[1]), indexing="ij"
    )
    edges = _earth_centred(
        grid, np.stack([rows - 0.5, rows + 0.5, rows, rows]), np.stack([cols, cols, cols - 0.5, cols + 0.5])
    )
    if edges is None:
        return None
    down, across = edges[1] - edges[0], edges[3] - edges[2]
    middle = nodes[0] // 2, nodes[1] // 2
    sides = float(np.linalg.norm(down[middle])), float(np.linalg.norm(across[middle]))
    return _Measured(np.linalg.norm(np.cross(down, across), axis=-1), sides) if min(sides) > 0 else None


def _earth_centred(grid: Grid, rows: NDArray[Any], cols: NDArray[Any]) -> NDArray[np.float64] | None:
    """Positions (..., 3) in metres, or None if the coordinates are not on Earth."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    xs, ys = grid.transform @ (cols.ravel(), rows.ravel())
    if grid.crs.is_geographic:
        longitude, latitude = np.array([xs, ys]) * grid.crs.units_factor[1]
    else:
        try:
            longitude, latitude = np.radians(transform(grid.crs, "EPSG:4326", xs, ys))
        except CPLE_BaseError:
            return None
    if not np.all(np.abs(latitude) < math.radians(95)):  # A world map's edge pixels reach past the pole.
        return None
    radius = WGS84_RADIUS_M / np.sqrt(1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    ring, height = radius * np.cos(latitude), radius * (1 - _WGS84_ECCENTRICITY_SQUARED) * np.sin(latitude)
    points = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], axis=-1)
    return np.asarray(points.reshape(*rows.shape, 3))

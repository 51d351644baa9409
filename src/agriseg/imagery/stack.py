"""One file per band, read as one image on the finest file's grid."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.warp import transform

from agriseg.errors import InputError
from agriseg.imagery.bands import band_names
from agriseg.imagery.pixels import Pixels, Window
from agriseg.imagery.raster import Raster
from agriseg.imagery.url import Location

_SAME_GRID_PX = 0.01


class BandStack:
    """A pixel holds imagery where every band that is read does."""

    band_problem = None

    def __init__(self, files: Mapping[str, Location], gsd_m: float | None = None) -> None:
        band_names([name for names in files for name in names.split(",")])  # Refuses a band named twice.
        with ExitStack() as opened:
            self.rasters = []
            for names, path in files.items():
                self.rasters.append(Raster(path, names.split(","), gsd_m))
                opened.callback(self.rasters[-1].close)
            self._finest = min(self.rasters, key=lambda raster: round(raster.gsd_m or 0, 6))
            self.grid, self.gsd_m = self._finest.grid, self._finest.gsd_m
            self.height, self.width = self.grid.height, self.grid.width
            self._shifted = [raster for raster in self.rasters if not self._shares_grid(raster)]
            self._files = opened.pop_all()
        self.path, self.tags = min(files.values(), key=str), self._finest.tags
        self.band_origins = {
            band: raster.path.name + ", resampled" * (raster in self._shifted)
            for raster in self.rasters
            for band in raster.bands
        }
        self.bands = tuple(self.band_origins)
        self.cache_bytes = sum(raster.cache_bytes for raster in self.rasters)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for raster in self.rasters for note in raster.notes))

    def read(self, window: Window, bands: Sequence[str]) -> Pixels:
        planes: dict[str, NDArray[Any]] = {}
        valid = np.ones((window.height, window.width), bool)
        for raster in self.rasters:
            if own := [band for band in bands if band in raster.bands]:
                pixels = (
                    self._resampled(raster, window, own)
                    if raster in self._shifted
                    else raster.read(window, own)
                )
                planes.update(zip(own, pixels.values, strict=True))
                valid &= pixels.valid
        values = np.stack([planes[band] for band in bands])
        np.copyto(values, 0, where=~valid)
        return Pixels(values, valid)

    def close(self) -> None:
        self._files.close()

    def _shares_grid(self, raster: Raster) -> bool:
        same_size = (raster.height, raster.width) == (self.height, self.width)
        if not (raster.grid.crs and self.grid.crs):
            if (
                same_size
                and raster.grid.crs == self.grid.crs
                and raster.grid.transform == self.grid.transform
            ):
                return True
            raise InputError(
                f"{raster.path}: it is not on the grid of {self._finest.path}, and without a georeference "
                "in both they cannot be aligned. Export every band as a GeoTIFF."
            )
        rows, cols = np.array([0.0, 0, self.height, self.height]), np.array([0.0, self.width, 0, self.width])
        there = self._position_in(raster, rows, cols)
        if np.any(there.max(axis=1) <= 0) or np.any(there.min(axis=1) >= (raster.height, raster.width)):
            raise InputError(
                f"{raster.path}: it does not overlap {self._finest.path}. Are both from one flight?"
            )
        return same_size and bool(np.abs(there - [rows, cols]).max() < _SAME_GRID_PX)

    def _position_in(self, raster: Raster, rows: NDArray[Any], cols: NDArray[Any]) -> NDArray[np.float64]:
        """Where points of the stack's grid lie in `raster`: rows and columns (2, N)."""
        xs, ys = self.grid.transform @ (cols, rows)
        if raster.grid.crs != self.grid.crs:
            xs, ys = np.array(transform(self.grid.crs, raster.grid.crs, xs, ys))
        return np.array((~raster.grid.transform @ (xs, ys))[::-1])

    def _resampled(self, raster: Raster, window: Window, bands: Sequence[str]) -> Pixels:
        """Interpolate between valid pixels. Across one window, two map projections differ by an affine."""
        top, left = window.row + 0.5, window.col + 0.5
        rows, cols = np.array([top, top + window.height, top]), np.array([left, left, left + window.width])
        origin, below, beside = self._position_in(raster, rows, cols).T - 0.5
        corners = np.array([origin, below, beside, below + beside - origin])
        part = _covering(corners, raster)
        pixels = raster.read(part, bands)
        steps = [(beside - origin) / window.width, (below - origin) / window.height, origin - part[:2]]

        def warp(plane: NDArray[Any], method: int) -> NDArray[Any]:
            size, flags = (window.width, window.height), method | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(plane.astype(np.float32), np.array(steps).T[::-1].copy(), size, flags=flags)

        weight = np.maximum(warp(pixels.valid, cv2.INTER_LINEAR), 1e-6)
        values = np.stack([warp(plane, cv2.INTER_LINEAR) / weight for plane in pixels.values])
        values = values if pixels.values.dtype.kind == "f" else values.round()
        return Pixels(values.astype(pixels.values.dtype), warp(pixels.valid, cv2.INTER_NEAREST) > 0)


def _covering(points: NDArray[np.float64], raster: Raster) -> Window:
    """The window of `raster`, at least one pixel, around points (N, 2) given as rows and columns."""
    top, left = (
        min(max(math.floor(low), 0), size - 1)
        for low, size in zip(points.min(axis=0), (raster.height, raster.width), strict=True)
    )
    bottom, right = np.ceil(points.max(axis=0)).astype(int).tolist()
    return Window(
        top, left, max(1, min(bottom + 1, raster.height) - top), max(1, min(right + 1, raster.width) - left)
    )

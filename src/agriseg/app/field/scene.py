"""A mosaic at any zoom, in true colour, false colour or NDVI."""

import math
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling

from agriseg.app.field.project import Project, version
from agriseg.errors import InputError
from agriseg.field.indices import INDEX_BANDS, Indices, choose_indices
from agriseg.field.pictures import display_gains
from agriseg.imagery.bands import RGB, VISIBLE, display_bands
from agriseg.imagery.gdal import block_cache, gdal_window, quietly_unreferenced
from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Pixels, Window, tile
from agriseg.imagery.raster import Raster
from agriseg.imagery.source import Source
from agriseg.jobs.batch import Progress
from agriseg.jobs.outputs import whole
from agriseg.models.prepare import resize

TRUE_COLOUR, FALSE_COLOUR, NDVI = "True colour", "False colour", "NDVI"
NDVI_COLOURS = ((140, 81, 10), (216, 179, 101), (246, 240, 190), (127, 191, 95), (0, 90, 50))
"""Evenly spaced from an NDVI of 0 to one of 1."""
_PREVIEW_STEP = 8
_QUICK_PIXELS = 16_000_000
"""So many can be read while a tile is waited for."""


class Scene:
    """Any thread may use it. A large mosaic without overviews gets a reduced copy, the `preview`."""

    def __init__(self, path: Path, bands: Sequence[str] | None, gsd_m: float | None, preview: Path) -> None:
        self.source, self.preview = open_imagery(path, bands, gsd_m), preview
        self.grid = self.source.grid
        self._lock = threading.Lock()
        self._gains: dict[str, NDArray[np.float64]] = {}
        coarsest = max(_overviews(self.source), default=1)
        self._is_slow = self.grid.height * self.grid.width / coarsest**2 > _QUICK_PIXELS

    @property
    def needs_preview(self) -> bool:
        return self._is_slow and not self.preview.exists()

    @cached_property
    def views(self) -> dict[str, tuple[str, ...]]:
        """The bands of each view that this mosaic allows."""
        bands, views = self.source.bands, dict[str, tuple[str, ...]]()
        if set(bands) >= VISIBLE:
            views[TRUE_COLOUR] = RGB
        if bands and ("nir" in bands or not views):
            views[FALSE_COLOUR] = display_bands([band for band in bands if band != "blue"] or bands)
        with self._lock:
            if set(bands) >= set(INDEX_BANDS["ndvi"]) and "ndvi" in choose_indices(self.source).sources:
                views[NDVI] = INDEX_BANDS["ndvi"]
        return views

    def picture(self, view: str, window: Window, step: int) -> NDArray[np.uint8] | None:
        """RGBA, with one pixel for `step` × `step`. None while the preview is still being made."""
        bands = self.views[view]
        with self._lock:
            if not self._is_slow or step < _PREVIEW_STEP:
                pixels = _read(self.source, window, bands, step)
            elif self.needs_preview:
                return None
            else:
                pixels = _read(self._reduced, _divided(window, _PREVIEW_STEP), bands, step // _PREVIEW_STEP)
            if view != NDVI and view not in self._gains:
                self._gains[view] = display_gains(lattice_values(self.source, bands), bands)
        planes = _ndvi_planes(pixels) if view == NDVI else _planes(pixels, self._gains[view])
        return np.dstack([*planes, pixels.valid * np.uint8(255)])

    @cached_property
    def _reduced(self) -> Raster:
        return Raster(self.preview, self.source.bands)


def open_scene(project: Project) -> Scene:
    """Bands that were named for an earlier mosaic by this name are forgotten if they do not fit this one."""
    settings = project.settings()
    try:
        return _scene(project, tuple(settings.bands) if settings.bands else None, settings.gsd_m)
    except InputError:
        if not settings.bands:
            raise
        scene = _scene(project, None, settings.gsd_m)
        project.change(bands=None)
        return scene


def _scene(project: Project, bands: tuple[str, ...] | None, gsd_m: float | None) -> Scene:
    mosaic = project.mosaic
    return _kept_open(mosaic, bands, gsd_m, project.file(f".preview-{version(mosaic, bands)}.tif"))


_kept_open = lru_cache(maxsize=4)(Scene)


def _planes(pixels: Pixels, gains: NDArray[np.float64]) -> list[NDArray[np.uint8]]:
    return list(np.clip(pixels.values * gains.astype(np.float32)[:, None, None], 0, 255).astype(np.uint8))


def _ndvi_planes(pixels: Pixels) -> list[NDArray[np.uint8]]:
    bands = dict(zip(INDEX_BANDS["ndvi"], pixels.values, strict=True))
    ndvi = np.nan_to_num(Indices({"ndvi": ""}).compute(bands, pixels.valid)["ndvi"])
    ramp = cv2.resize(np.array([NDVI_COLOURS], np.uint8), (320, 1))[0, 32:288]  # Its ends are flat.
    return list(ramp.T.astype(np.uint8)[:, (ndvi.clip(0, 1) * 255).astype(np.uint8)])


def _overviews(source: Source) -> list[int]:
    return list(source.dataset.overviews(1)) if isinstance(source, Raster) else []


def _divided(window: Window, step: int) -> Window:
    return Window(*(math.ceil(length / step) for length in window))


def _read(source: Source, window: Window, bands: Sequence[str], step: int) -> Pixels:
    if isinstance(source, Raster) and min(_overviews(source), default=math.inf) <= step:
        return source.read(window, bands, step)
    pixels, size = source.read(window, bands), _divided(window, step)[2:]
    if step == 1:
        return pixels
    # Averaging, because every n-th pixel of crop rows makes stripes that are not there.
    cover = resize(pixels.valid.astype(np.float32), size)
    sums = np.stack(
        [resize(np.multiply(band, pixels.valid, dtype=np.float32), size) for band in pixels.values]
    )
    return Pixels((sums / np.maximum(cover, 1e-3)).astype(pixels.values.dtype), cover >= 0.5)


def write_preview(path: Path, bands: Sequence[str] | None, preview: Path, *, progress: Progress) -> None:
    """One pass over the mosaic, which itself is never changed."""
    for outdated in preview.parent.glob(".preview-*.tif"):
        with suppress(OSError):  # On Windows, one that is still open stays.
            outdated.unlink()
    with (
        closing(open_imagery(path, bands)) as source,
        block_cache(source.cache_bytes),
        whole(preview) as draft,
        quietly_unreferenced(),
    ):
        _, _, height, width = _divided(Window(0, 0, source.height, source.width), _PREVIEW_STEP)
        dtype = source.read(Window(0, 0, 1, 1), source.bands).values.dtype
        options = {"dtype": dtype, "tiled": True, "photometric": "minisblack", "bigtiff": "if_safer"}
        with rasterio.open(draft, "w", "GTiff", width, height, len(source.bands), **options) as file:
            for window in tile(source.height, source.width, 1024):
                pixels = _read(source, window, source.bands, _PREVIEW_STEP)
                place = gdal_window(_divided(window, _PREVIEW_STEP))
                file.write(pixels.values, window=place)
                file.write_mask(pixels.valid, window=place)
                progress("Preparing the overview", window.row / source.height)
            levels = range(1, (max(height, width) // 128).bit_length())
            file.build_overviews([2**level for level in levels], Resampling.average)

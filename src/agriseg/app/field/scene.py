"""A mosaic at any zoom, in true colour, false colour or NDVI."""

import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agriseg.app.field.preview import PREVIEW_STEP, divided, overview_steps, read_reduced
from agriseg.app.field.project import Project, version
from agriseg.errors import InputError
from agriseg.field.indices import INDEX_BANDS, Indices, choose_indices
from agriseg.field.pictures import display_gains
from agriseg.imagery.bands import RGB, VISIBLE, display_bands
from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Pixels, Window
from agriseg.imagery.raster import Raster

TRUE_COLOUR, FALSE_COLOUR, NDVI = "True colour", "False colour", "NDVI"
NDVI_COLOURS = ((140, 81, 10), (216, 179, 101), (246, 240, 190), (127, 191, 95), (0, 90, 50))
"""Evenly spaced from an NDVI of 0 to one of 1."""
_QUICK_PIXELS = 16_000_000
"""So many can be read while a tile is waited for."""


class Scene:
    """Any thread may use it. A large mosaic without overviews gets a reduced copy, the `preview`."""

    def __init__(self, path: Path, bands: Sequence[str] | None, gsd_m: float | None, preview: Path) -> None:
        self.source, self.preview = open_imagery(path, bands, gsd_m), preview
        self.grid = self.source.grid
        self._lock = threading.Lock()
        self._gains: dict[str, NDArray[np.float64]] = {}
        coarsest = max(overview_steps(self.source), default=1)
        self._is_slow = self.grid.height * self.grid.width / coarsest**2 > _QUICK_PIXELS

    @property
    def needs_preview(self) -> bool:
        return self._is_slow and not self.preview.exists()

    @cached_property
    def views(self) -> dict[str, tuple[str, ...]]:
        """The bands of each view that this mosaic allows."""
        bands = self.source.bands
        views: dict[str, tuple[str, ...]] = {}
        if set(bands) >= VISIBLE:
            views[TRUE_COLOUR] = RGB
        if bands and ("nir" in bands or not views):
            views[FALSE_COLOUR] = display_bands([band for band in bands if band != "blue"] or bands)
        with self._lock:
            if set(bands) >= set(INDEX_BANDS["ndvi"]) and "ndvi" in choose_indices(self.source).sources:
                views[NDVI] = INDEX_BANDS["ndvi"]
        return views

    @property
    def shown_bands(self) -> list[str]:
        return sorted({band for bands in self.views.values() for band in bands})

    def picture(self, view: str, window: Window, step: int) -> NDArray[np.uint8] | None:
        """RGBA, with one pixel for `step` × `step`. None while the preview is still being made."""
        bands = self.views[view]
        with self._lock:
            if not self._is_slow or step < PREVIEW_STEP:
                pixels = read_reduced(self.source, window, bands, step)
            elif self.needs_preview:
                return None
            else:
                place = divided(window, PREVIEW_STEP)
                pixels = read_reduced(self._reduced, place, bands, step // PREVIEW_STEP)
            if view != NDVI and view not in self._gains:
                self._gains[view] = display_gains(lattice_values(self.source, bands), bands)
        planes = _ndvi_planes(pixels) if view == NDVI else _planes(pixels, self._gains[view])
        return np.dstack([*planes, pixels.valid * np.uint8(255)])

    @cached_property
    def _reduced(self) -> Raster:
        return Raster(self.preview, self.shown_bands)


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
    stops = np.linspace(0, 1, len(NDVI_COLOURS))
    return [np.interp(ndvi, stops, channel).astype(np.uint8) for channel in np.transpose(NDVI_COLOURS)]

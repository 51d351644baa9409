"""Open any image as named bands: rasters stream through GDAL, and plain photos come upright."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agriseg.errors import InputError
from agriseg.imagery.bands import ALPHA, RGB, SENSORS, UNUSED, band_names, in_order, sensor_name
from agriseg.imagery.ground import Grid, pixel_grid
from agriseg.imagery.photo import PHOTO_SUFFIXES, open_photo
from agriseg.imagery.pixels import Pixels, Window
from agriseg.imagery.sentinel import calibrate_sentinel
from agriseg.imagery.source import Source
from agriseg.imagery.tiff import is_turned
from agriseg.imagery.url import Location

if TYPE_CHECKING:
    from agriseg.imagery.raster import Raster

RASTER_SUFFIXES = frozenset({".tif", ".tiff", ".gtiff", ".jp2"})
IMAGE_SUFFIXES = RASTER_SUFFIXES | PHOTO_SUFFIXES


def open_imagery(
    path: Location, bands: Sequence[str] | None = None, gsd_m: float | None = None, sensor: str | None = None
) -> Source:
    """Open a file or URL without reading its pixels.

    `bands` or a `sensor` preset names the bands in order, overruling the file. `gsd_m` is the pixel size
    of an image that has no georeference. If the bands cannot be told, `.bands` is empty and `.band_problem`
    says what to pass.
    """
    _require_possible(path, gsd_m)
    if bands is not None and sensor is not None:
        raise InputError(f"{path}: --bands and --sensor both name its bands. Pass only one of them.")
    bands, sensor = in_order(bands), None if sensor is None else sensor_name(sensor)
    names = SENSORS[sensor][0] if sensor else bands
    has_three_bands = len(names or RGB) == 3
    if (
        has_three_bands
        and isinstance(path, Path)
        and path.suffix.lower() in IMAGE_SUFFIXES - RASTER_SUFFIXES
        and not _has_world_file(path)
    ):
        return PhotoImagery(path, names, gsd_m)

    from agriseg.imagery.raster import Raster

    raster = Raster(path, bands, gsd_m, sensor)
    if has_three_bands and isinstance(path, Path) and _is_picture(path, raster):
        raster.close()
        return PhotoImagery(path, names, gsd_m)
    calibrate_sentinel([raster], sensor)
    return raster


def open_band_files(
    files: Mapping[str, Location], gsd_m: float | None = None, sensor: str | None = None
) -> Source:
    """Open files by band as one image: {"nir": a, "red": b}, or {"nir": a, "red,green,blue": c}."""
    from agriseg.imagery.stack import BandStack

    _require_possible(next(iter(files.values())), gsd_m)
    sensor = None if sensor is None else sensor_name(sensor)
    stack = BandStack(files, gsd_m)
    calibrate_sentinel(stack.rasters, sensor)
    return stack


def _require_possible(path: Location, gsd_m: float | None) -> None:
    if gsd_m is not None and not 0 < gsd_m < float("inf"):
        raise InputError(f"{path}: a pixel size of {gsd_m:g} m is not possible. Pass one such as --gsd 2cm.")


def _is_picture(path: Path, raster: Raster) -> bool:
    """Whether a file is a scan or photo that GDAL would misread: paletted, CMYK, or perhaps stored turned."""
    dataset = raster.dataset
    if not raster.grid.transform.is_identity or dataset.count > 4:
        return False
    if (
        dataset.colorinterp[0].name == "palette"
        or dataset.get_tag_item("SOURCE_COLOR_SPACE", "IMAGE_STRUCTURE") == "CMYK"
    ):
        return True
    return dataset.driver == "JPEG" or (dataset.driver == "GTiff" and is_turned(path))


def _has_world_file(path: Path) -> bool:
    ending = path.suffix.lower()
    endings = (f".{ending[1]}{ending[-1]}w", f"{ending}w", ".wld", f"{path.suffix}.aux.xml")
    return any(path.with_suffix(spelling).is_file() for end in endings for spelling in (end, end.upper()))


class PhotoImagery:
    """A photo, upright and in 8 bits. It is decoded when first read."""

    band_problem = None
    cache_bytes = 32 * 2**20

    def __init__(self, path: Path, bands: Sequence[str] | None, gsd_m: float | None) -> None:
        self._photo = open_photo(path)
        self._channels = band_names(bands or RGB)
        self.path, self.gsd_m = path, gsd_m
        self.tags = {"DateTimeOriginal": str(self._photo.taken)} if self._photo.taken else {}
        self.height, self.width = self._photo.height, self._photo.width
        self.band_origins = {
            name: f"band {number}, {'as given' if bands else 'as in any photo'}"
            for number, name in enumerate(self._channels, start=1)
            if name not in (ALPHA, UNUSED)
        }
        self.bands = tuple(self.band_origins)
        self.notes = ["The picture is grey, so its three colour bands are the same."] * self._photo.is_grey

    @property
    def grid(self) -> Grid:
        return pixel_grid(self.height, self.width, self.gsd_m)

    @cached_property
    def _pixels(self) -> Pixels:
        rgb, valid = self._photo.rgb_and_valid()
        return Pixels(np.moveaxis(rgb, 2, 0), np.ones(rgb.shape[:2], bool) if valid is None else valid)

    def read(self, window: Window, bands: Sequence[str]) -> Pixels:
        rows, cols = window.slices
        order = [self._channels.index(band) for band in bands]
        return Pixels(self._pixels.values[order, rows, cols], self._pixels.valid[rows, cols].copy())

    def close(self) -> None:
        self.__dict__.pop("_pixels", None)

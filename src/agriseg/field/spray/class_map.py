"""A finished class map, read back piece by piece and placed on the Earth."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.field.spray.cells import Floats
from agriseg.imagery.gdal import dataset_grid, gdal_window, open_dataset, reading
from agriseg.imagery.ground import WGS84_RADIUS_M
from agriseg.imagery.pixels import Window, tile
from agriseg.imagery.vector_formats import WGS84

_FLAT_M = 100
"""Over this distance any projection is affine to within a millimetre."""


class ClassMap:
    """The `classes.tif` of one result of `map_field`. Close it after use."""

    def __init__(self, path: Path) -> None:
        self.path = path / "classes.tif" if path.is_dir() else path
        if not self.path.is_file():
            inner = next(path.glob("*/classes.tif"), None)
            fix = f"such as {inner.parent}" if inner else "which holds classes.tif"
            raise InputError(f"{path}: there is no map here. Name a folder that `agriseg map` made, {fix}.")
        self._dataset = open_dataset(self.path)
        try:
            self.grid = dataset_grid(self._dataset)
            self.classes, self.background = self._names()
            self._to_wgs84 = self._transformer()
        except InputError:
            self.close()
            raise
        self.footprint = shapely.box(0, 0, self.grid.width, self.grid.height)
        assert self.grid.pixel_sides_m is not None
        self.pixel_sides_m = self.grid.pixel_sides_m
        self._flat_px = _FLAT_M / max(self.pixel_sides_m)

    def close(self) -> None:
        self._dataset.close()

    def _names(self) -> tuple[list[str], list[str]]:
        tags = self._dataset.tags()
        try:
            classes, background = (list(map(str, json.loads(tags[tag]))) for tag in ("classes", "background"))
        except (KeyError, ValueError, TypeError):
            classes = []
        if not classes or self._dataset.dtypes != ("uint8",):
            raise InputError(f"{self.path}: this is not a class map. Run `agriseg map`, and name its result.")
        return classes, background

    def _transformer(self) -> pyproj.Transformer:
        crs = self.grid.crs
        if not self.grid.is_georeferenced or not (crs.is_geographic or crs.is_projected):
            raise InputError(
                f"{self.path}: the map has no place on Earth, so a sprayer could not follow it. "
                "Map a georeferenced mosaic (GeoTIFF)."
            )
        try:
            # PROJ's last resort is to ignore the datum, which moves an old one by hundreds of metres.
            return pyproj.Transformer.from_crs(
                crs, WGS84, always_xy=True, allow_ballpark=not self.has_old_datum
            )
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"{self.path}: its datum has no known shift to WGS 84, so the sprayer could be far off. "
                "Export the mosaic in a coordinate system with an EPSG code, such as UTM, and map it again."
            ) from error

    @property
    def has_old_datum(self) -> bool:
        """Whether the datum predates satellite positioning, and so has an ellipsoid of its own."""
        ellipsoid = pyproj.CRS(self.grid.crs).ellipsoid
        return ellipsoid is None or abs(ellipsoid.semi_major_metre - WGS84_RADIUS_M) > 1

    @property
    def found_no_rows(self) -> bool:
        """Whether the model needed crop rows and saw none."""
        try:
            return json.loads(self.path.with_name("summary.json").read_bytes())["rows"]["found"] is False
        except (OSError, ValueError, LookupError, TypeError):
            return False

    def to_degrees(self, points: Floats) -> Floats:
        """(N, 2) columns and rows to WGS 84 longitudes and latitudes."""
        degrees = np.column_stack(self._to_wgs84.transform(*(self.grid.transform @ tuple(points.T))))
        if not (np.abs(degrees) <= (180, 89)).all():
            raise InputError(
                f"{self.path}: its coordinates are off the Earth. Check the mosaic's georeference."
            )
        return degrees

    def in_degrees(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shapely.segmentize(geometry, self._flat_px), self.to_degrees)

    def pieces(self) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
        """Class ids, row by row, in windows small enough to count as flat."""
        for window in tile(self.grid.height, self.grid.width, int(np.clip(self._flat_px, 32, 1024))):
            with reading(self.path):
                classes = self._dataset.read(1, window=gdal_window(window))
            yield window, classes

    def share_read(self, window: Window) -> float:
        """The progress of `pieces` after this window."""
        done = window.row * self.grid.width + window.height * (window.col + window.width)
        return done / (self.grid.height * self.grid.width)

"""A finished class map, read back piece by piece and placed on the Earth."""

import json
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.errors import MALFORMED, InputError
from agriseg.field.rasters import CLASSES_FILE
from agriseg.field.spray.cells import Floats
from agriseg.field.summary import SUMMARY_FILE
from agriseg.imagery.crs import WGS84, earth_radius_m, geographic_base, reproject
from agriseg.imagery.gdal import dataset_grid, gdal_window, open_dataset, reading
from agriseg.imagery.ground import WGS84_RADIUS_M
from agriseg.imagery.pixels import Window, tile

_FLAT_M = 100
"""Over this distance any projection is affine to within a millimetre."""


class ClassMap:
    """The `classes.tif` of one result of `map_field`. Close it after use."""

    def __init__(self, path: Path) -> None:
        self.path = path / CLASSES_FILE if path.is_dir() else path
        if not self.path.is_file():
            inner = next(path.glob(f"*/{CLASSES_FILE}"), None)
            fix = f"such as {inner.parent}" if inner else f"which holds {CLASSES_FILE}"
            raise InputError(f"{path}: there is no map here. Name a folder that `agriseg map` made, {fix}.")
        self._dataset = open_dataset(self.path)
        try:
            self.grid = dataset_grid(self._dataset)
            self.classes, self.background = self._names()
            self._require_place()
        except InputError:
            self.close()
            raise
        self.footprint = shapely.box(0, 0, self.grid.width, self.grid.height)
        assert self.grid.pixel_sides_m is not None
        self.pixel_sides_m = self.grid.pixel_sides_m
        self._flat_px = _FLAT_M / max(self.pixel_sides_m)
        self.windows = list(tile(self.grid.height, self.grid.width, int(np.clip(self._flat_px, 32, 1024))))
        """Row by row, and small enough to count as flat."""

    def close(self) -> None:
        self._dataset.close()

    def _names(self) -> tuple[list[str], list[str]]:
        tags = self._dataset.tags()
        try:
            classes, background = (list(map(str, json.loads(tags[tag]))) for tag in ("classes", "background"))
        except MALFORMED:
            classes = []
        if not classes or self._dataset.dtypes != ("uint8",):
            raise InputError(f"{self.path}: this is not a class map. Run `agriseg map`, and name its result.")
        return classes, background

    def _require_place(self) -> None:
        crs = self.grid.crs
        if not self.grid.is_georeferenced or not (crs.is_geographic or crs.is_projected):
            raise InputError(
                f"{self.path}: the map has no place on Earth, so a sprayer could not follow it. "
                "Map a georeferenced mosaic (GeoTIFF)."
            )
        if self.has_old_datum and self._ignores_datum():
            raise InputError(
                f"{self.path}: its datum has no known shift to WGS 84, so the sprayer could be far off. "
                "Export the mosaic in a coordinate system with an EPSG code, such as UTM, and map it again."
            )

    def _ignores_datum(self) -> bool:
        """PROJ's last resort is to keep the latitude as it is, which can be hundreds of metres off."""
        centre, base = (self.grid.width / 2, self.grid.height / 2), geographic_base(self.grid.crs)
        own = reproject(np.array([self.grid.transform @ centre]), self.grid.crs, base)
        own_latitude = np.degrees(own[0, 1] * base.units_factor[1])
        return bool(abs(own_latitude - self.to_degrees(np.array([centre]))[0, 1]) < 1e-9)

    @property
    def has_old_datum(self) -> bool:
        """Whether the datum predates satellite positioning, and so has an ellipsoid of its own."""
        return abs(earth_radius_m(self.grid.crs) - WGS84_RADIUS_M) > 1

    @property
    def found_no_rows(self) -> bool:
        """Whether the model needed crop rows and saw none."""
        try:
            return json.loads(self.path.with_name(SUMMARY_FILE).read_bytes())["rows"]["found"] is False
        except MALFORMED:
            return False

    def to_degrees(self, points: Floats) -> Floats:
        """(N, 2) columns and rows to WGS 84 longitudes and latitudes."""
        degrees = reproject(np.column_stack(self.grid.transform @ tuple(points.T)), self.grid.crs, WGS84)
        if not (np.abs(degrees) <= (180, 89)).all():
            raise InputError(
                f"{self.path}: its coordinates are off the Earth. Check the mosaic's georeference."
            )
        return degrees

    def in_degrees(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shapely.segmentize(geometry, self._flat_px), self.to_degrees)

    def read(self, window: Window) -> NDArray[np.uint8]:
        with reading(self.path):
            return np.asarray(self._dataset.read(1, window=gdal_window(window)), np.uint8)

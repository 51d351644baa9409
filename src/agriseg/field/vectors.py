"""What a field's polygons are used for: a boundary to map within, and plots with their borders trimmed."""

import json
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import affine_transform

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.vectors import covered, read_shapes


class Boundary:
    """The polygons that a map is clipped to."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._grid = grid
        self._geometry = shapely.union_all([shape.geometry for shape in read_shapes(path, grid)])

    def inside(self, window: Window) -> NDArray[np.bool_]:
        """Which pixels of a window have their centre in any of the polygons."""
        return covered(self._geometry, window)

    def write(self, path: Path) -> None:
        """Keep it with the map, in the map's coordinates, so that a prescription stays inside it too."""
        placed = affine_transform(self._geometry, self._grid.transform.to_shapely())
        feature = {"type": "Feature", "properties": {}, "geometry": placed.__geo_interface__}
        crs = {"type": "name", "properties": {"name": self._grid.crs.to_wkt()}}
        path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}), "utf-8")


def inset(geometry: shapely.Geometry, grid: Grid, distance_m: float) -> shapely.Geometry:
    """Trim a true distance from every edge of a geometry in pixels, however the pixels are stretched."""
    if geometry.is_empty or not distance_m:
        return geometry
    assert grid.pixel_sides_m is not None, "polygons are placed only on grids with a ground size"
    sides_m = np.array(grid.pixel_sides_m[::-1])
    sides_m *= np.sqrt(pixel_area_m2(geometry, grid) / sides_m.prod())
    on_ground = shapely.transform(geometry, lambda points: points * sides_m)
    return shapely.transform(on_ground.buffer(-distance_m), lambda points: points / sides_m)


def pixel_area_m2(geometry: shapely.Geometry, grid: Grid) -> float:
    """The ground area of one pixel where a geometry lies, or at the nearest point of the raster."""
    col, row = (0, 0) if geometry.is_empty else geometry.centroid.coords[0]
    area_m2 = grid.pixel_areas_m2(min(max(row, 0), grid.height), min(max(col, 0), grid.width))
    assert area_m2 is not None, "polygons are placed only on grids with a ground size"
    return float(area_m2)

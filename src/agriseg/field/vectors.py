"""What a field's polygons are used for: a boundary to map within, and plots with their borders trimmed."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.vectors import Shape, covered


def inside_boundary(boundary: Sequence[Shape]) -> Callable[[Window], NDArray[np.bool_]]:
    """The `inside` of `Segmentation`: which pixels of a window have their centre in any of the polygons."""
    return partial(covered, shapely.union_all([shape.geometry for shape in boundary]))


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

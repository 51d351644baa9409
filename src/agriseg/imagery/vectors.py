"""Polygons from a file, placed on a raster's pixels."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.crs import parse_crs, reproject
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.vector_formats import Layer, read_layers

_SAME_FARM_KM = 10


@dataclass(frozen=True)
class Shape:
    """A valid polygon or multipolygon in pixels (x = column, y = row, from the raster's corner)."""

    geometry: shapely.Geometry
    attributes: dict[str, object]
    layer: str = ""


def read_features(path: Path, grid: Grid) -> list[Shape]:
    """Read every layer of a GeoJSON, GeoPackage, KML, KMZ, shapefile or zipped shapefile.

    Features come in the file's order, repaired, flat, and in `grid`'s pixels. Those without area, such as
    points and lines, are empty.
    """
    if not grid.is_georeferenced:
        raise InputError(f"{path}: the image has no georeference to place these polygons by. Use a GeoTIFF.")
    features = [
        Shape(geometry, attributes, layer.name)
        for layer in read_layers(path)
        for geometry, attributes in zip(_areas_in_pixels(path, layer, grid), layer.attributes, strict=True)
    ]
    if all(shape.geometry.is_empty for shape in features):
        raise InputError(f"{path}: it holds no polygons. Draw areas, or buffer its points and lines.")
    return features


def read_areas(path: Path, grid: Grid) -> list[Shape]:
    """The features that have area, on the raster or not."""
    return _told_apart([shape for shape in read_features(path, grid) if not shape.geometry.is_empty])


def read_shapes(path: Path, grid: Grid) -> list[Shape]:
    """The features that have area. At least one must lie on the raster."""
    shapes = read_areas(path, grid)
    require_overlap(path, shapes, shapely.box(0, 0, grid.width, grid.height), "the raster")
    return shapes


def read_zones(path: Path, grid: Grid) -> list[Shape]:
    """Every feature, on the raster or not, unless all lie so far off that the file must be the wrong one."""
    zones = read_features(path, grid)
    assert grid.gsd_m is not None
    farm = shapely.box(0, 0, grid.width, grid.height).buffer(_SAME_FARM_KM * 1000 / grid.gsd_m)
    require_overlap(path, zones, farm, f"the raster or the {_SAME_FARM_KM} km around it")
    return _told_apart(zones)


def require_overlap(path: Path, shapes: Sequence[Shape], area: shapely.Geometry, name: str) -> None:
    """Polygons in the wrong coordinate system would otherwise vanish without a word."""
    if not shapely.relate_pattern([shape.geometry for shape in shapes], area, "T********").any():
        raise no_overlap(path, name)


def no_overlap(path: Path, name: str) -> InputError:
    return InputError(
        f"{path}: none of its polygons overlaps {name}. "
        "Check that it is this field's file, and that its coordinate system is set correctly."
    )


def _told_apart(shapes: list[Shape]) -> list[Shape]:
    """Shapes from several layers gain the attribute `layer`."""
    if len({shape.layer for shape in shapes}) == 1:
        return shapes
    return [replace(shape, attributes={"layer": shape.layer} | shape.attributes) for shape in shapes]


def _areas_in_pixels(path: Path, layer: Layer, grid: Grid) -> list[shapely.Geometry]:
    flat = shapely.force_2d(np.array(layer.geometries, dtype=object))
    has_area = shapely.get_dimensions(flat) == 2
    flat[~has_area] = shapely.Polygon()
    if not has_area.any():
        return list(flat)
    crs = _layer_crs(path, layer, grid)

    def to_pixels(points: NDArray[np.float64]) -> NDArray[np.float64]:
        x, y = (points if crs == grid.crs else reproject(points, crs, grid.crs)).T
        if not np.isfinite([x, y]).all():
            raise InputError(
                f"{path}: its coordinates do not fit its coordinate system. "
                "Export it again with its coordinate system set (for GeoJSON, as WGS 84)."
            )
        return np.column_stack(~grid.transform @ (x, y))

    return polygons_of(shapely.transform(flat, to_pixels))


def _layer_crs(path: Path, layer: Layer, grid: Grid) -> Any:
    with suppress(*MALFORMED):
        if (crs := parse_crs(layer.crs or "")).is_geographic or crs.is_projected or crs == grid.crs:
            return crs
    raise InputError(
        f"{path}: {layer.name} has no coordinate system that can be matched to the raster's. "
        "Export it again with one set (a shapefile keeps it in its .prj)."
    )


def polygons_of(geometries: Iterable[shapely.Geometry]) -> list[shapely.Geometry]:
    """Repair each geometry, and keep only what has area."""
    repaired = shapely.make_valid(list(geometries), method="structure", keep_collapsed=False)
    return [
        each.buffer(0) if each.geom_type == "GeometryCollection" else each  # A zero buffer drops lines.
        for each in repaired
    ]


def box_of(window: Window) -> shapely.Geometry:
    return shapely.box(window.col, window.row, window.col + window.width, window.row + window.height)


def covered(geometry: shapely.Geometry, window: Window) -> NDArray[np.bool_]:
    """Which pixels (H, W) of a window have their centre in a geometry that is given in pixels."""
    size = window.height, window.width
    box = box_of(window)
    shapely.prepare(geometry)
    if not geometry.intersects(box):
        return np.zeros(size, bool)
    if geometry.contains(box):
        return np.ones(size, bool)
    return numbered([geometry], window).view(bool)


def numbered(geometries: Sequence[shapely.Geometry], window: Window) -> NDArray[np.unsignedinteger]:
    """For each pixel of a window, the last geometry that holds its centre, counted from 1; 0 for none."""
    # The nudge gives a centre that lies exactly on a shared edge to one neighbour only.
    corner = Affine.translation(window.col + 1e-6, window.row + 1e-6)
    numbers = np.zeros((window.height, window.width), np.min_scalar_type(len(geometries)))
    if len(geometries):
        rasterize(zip(geometries, count(1)), out=numbers, transform=corner)
    return numbers

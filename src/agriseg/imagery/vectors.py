"""Polygons from a file, placed on a raster's pixels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from agriseg.errors import InputError
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.vector_formats import Layer, read_layers


@dataclass(frozen=True)
class Shape:
    """A valid polygon or multipolygon in pixels (x = column, y = row, from the raster's corner)."""

    geometry: shapely.Geometry
    attributes: dict[str, object]


def read_shapes(path: Path, grid: Grid, *, only_polygons: bool = False) -> list[Shape]:
    """Read the polygons of every layer of a GeoJSON, GeoPackage, KML, KMZ, shapefile or zipped shapefile.

    They come in the file's order, repaired, flat, and in `grid`'s pixels. Those off the raster are kept,
    but at least one must lie on it. If several layers hold polygons, each gains the attribute `layer`.
    Points and lines are passed over, or refused if `only_polygons`.
    """
    if not grid.is_georeferenced:
        raise InputError(f"{path}: the image has no georeference to place these polygons by. Use a GeoTIFF.")
    layers = read_layers(path)
    placed = [(layer.name, shapes) for layer in layers if (shapes := list(_place(path, layer, grid)))]
    shapes = [
        Shape(shape.geometry, {"layer": name} | shape.attributes) if len(placed) > 1 else shape
        for name, group in placed
        for shape in group
    ]
    if not shapes:
        raise InputError(f"{path}: it holds no polygons. Draw areas, or buffer its points and lines.")
    if only_polygons and (others := sum(len(layer.geometries) for layer in layers) - len(shapes)):
        raise InputError(f"{path}: {others} of its features are not polygons. Buffer them, or delete them.")
    footprint = shapely.box(0, 0, grid.width, grid.height)
    if not shapely.relate_pattern([shape.geometry for shape in shapes], footprint, "T********").any():
        raise InputError(
            f"{path}: none of its {len(shapes)} polygons overlaps the raster. "
            "Check that it is this field's file, and that its coordinate system is set correctly."
        )
    return shapes


def _place(path: Path, layer: Layer, grid: Grid) -> Iterator[Shape]:
    flat = shapely.force_2d(np.array(layer.geometries, dtype=object))
    areas = np.flatnonzero(shapely.get_dimensions(flat) == 2)
    if not areas.size:
        return
    to_raster = _transformer(path, layer, grid)

    def to_pixels(points: NDArray[np.float64]) -> NDArray[np.float64]:
        x, y = to_raster.transform(points[:, 0], points[:, 1])
        if not np.isfinite([x, y]).all():
            raise InputError(
                f"{path}: its coordinates do not fit its coordinate system. "
                "Export it again with its coordinate system set (for GeoJSON, as WGS 84)."
            )
        return np.column_stack(~grid.transform @ (x, y))

    for index, geometry in zip(areas, polygons_of(shapely.transform(flat[areas], to_pixels)), strict=True):
        yield Shape(geometry, layer.attributes[index])


def _transformer(path: Path, layer: Layer, grid: Grid) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(layer.crs or "", grid.crs, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"{path}: {layer.name} has no coordinate system that can be matched to the raster's. "
            "Export it again with one set (a shapefile keeps it in its .prj)."
        ) from error


def polygons_of(geometries: Iterable[shapely.Geometry]) -> list[shapely.Geometry]:
    """Repair each geometry, and keep only what has area."""
    repaired = shapely.make_valid(list(geometries), method="structure", keep_collapsed=False)
    return [
        each.buffer(0) if each.geom_type == "GeometryCollection" else each  # A zero buffer drops lines.
        for each in repaired
    ]


def covered(geometry: shapely.Geometry, window: Window) -> NDArray[np.bool_]:
    """Which pixels (H, W) of a window have their centre in a geometry that is given in pixels."""
    size = window.height, window.width
    box = shapely.box(window.col, window.row, window.col + window.width, window.row + window.height)
    shapely.prepare(geometry)
    if not geometry.intersects(box):
        return np.zeros(size, bool)
    if geometry.contains(box):
        return np.ones(size, bool)
    # The nudge gives a centre that lies exactly on a shared edge to one neighbour only.
    corner = Affine.translation(window.col + 1e-6, window.row + 1e-6)
    mask: NDArray[np.uint8] = rasterize([geometry], size, transform=corner, dtype="uint8")
    return mask.view(bool)

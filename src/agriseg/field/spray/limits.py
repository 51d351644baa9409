"""Where spray may fall: inside the boundary, and outside the excluded zones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely

from agriseg.errors import InputError
from agriseg.field.spray.cells import Cells
from agriseg.field.spray.class_map import ClassMap
from agriseg.field.spray.order import Order
from agriseg.imagery.vectors import read_shapes

MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Limits:
    """Geometry in the map's pixels. `fields` are the boundary's separate parts, less the excluded zones."""

    boundary: Path | None
    fields: list[shapely.Geometry]
    sprayable: shapely.Geometry
    cuts: bool
    notes: list[str]


def read_limits(class_map: ClassMap, order: Order, boundary: Path | None, exclude: Sequence[Path]) -> Limits:
    # A well or a ditch that is drawn as a point or a line must not be passed over in silence.
    zones = [zone for path in exclude for zone in read_shapes(path, class_map.grid, only_polygons=True)]
    excluded = shapely.union_all([zone.geometry for zone in zones])
    if boundary is None:
        beyond_px = 3 * (order.buffer_m + order.cell_m) / min(class_map.pixel_sides_m)
        everywhere = class_map.footprint.buffer(beyond_px, join_style="mitre")
        notes = ["No boundary was given, so treated cells can reach past the edge of the mapped ground."]
        return Limits(None, [], everywhere - excluded, bool(zones), notes)

    parts = shapely.get_parts([shape.geometry for shape in read_shapes(boundary, class_map.grid)])
    here = parts[shapely.area(shapely.intersection(parts, class_map.footprint)) > 0]
    notes = []
    if len(here) < len(parts):
        notes.append(f"{len(parts) - len(here)} of the boundary's polygons lie off the map and are left out.")
    fields = [field for field in shapely.difference(here, excluded) if not field.is_empty]
    if not fields:
        raise InputError(f"{boundary}: the excluded zones cover all of it. Check the --exclude files.")
    return Limits(boundary, fields, shapely.union_all(fields), True, notes)


def lay_cells(class_map: ClassMap, order: Order, limits: Limits) -> Cells:
    """Cells over the boundary, or else over the map and its buffer."""
    extent, margin_m = (limits.sprayable, 0.0) if limits.boundary else (class_map.footprint, order.buffer_m)
    cells = Cells.covering(class_map.in_degrees(extent).bounds, order.cell_m, margin_m)
    if cells.rows * cells.cols > MAX_CELLS:
        raise InputError(
            f"{limits.boundary or class_map.path}: it needs {cells.cols:,} x {cells.rows:,} cells; "
            f"the limit is {MAX_CELLS // 10**6} million. Pass a larger --cell or a smaller --boundary."
        )
    return cells

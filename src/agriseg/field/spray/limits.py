"""Where spray may fall: inside the boundary, and outside the excluded zones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely

from agriseg.errors import InputError
from agriseg.field.spray.cells import Cells
from agriseg.field.spray.class_map import ClassMap
from agriseg.field.spray.order import Order
from agriseg.imagery.vectors import read_features, require_overlap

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
    if boundary is None:
        beyond_px = 3 * (order.buffer_m + order.cell_m) / min(class_map.pixel_sides_m)
        everywhere = class_map.footprint.buffer(beyond_px, join_style="mitre")
        notes = ["No boundary was given, so treated cells can reach past the edge of the mapped ground."]
        return Limits(None, [], everywhere - _excluded(class_map, exclude, everywhere), bool(exclude), notes)

    here, others = _parts_on_map(class_map, boundary)
    notes = []
    if others:
        notes.append(
            f"{others} of the boundary's features lie off the map or have no area, and are left out."
        )
    excluded = _excluded(class_map, exclude, shapely.union_all([class_map.footprint, *here]))
    fields = [field for field in shapely.difference(here, excluded) if not field.is_empty]
    if not fields:
        raise InputError(f"{boundary}: the excluded zones cover all of it. Check the --exclude files.")
    return Limits(boundary, fields, shapely.union_all(fields), True, notes)


def _parts_on_map(class_map: ClassMap, boundary: Path) -> tuple[list[shapely.Geometry], int]:
    """The boundary's separate polygons that lie on the map, and how many other parts it has."""
    features = read_features(boundary, class_map.grid)
    require_overlap(boundary, features, class_map.footprint, "the map")
    parts, owners = shapely.get_parts([shape.geometry for shape in features], return_index=True)
    is_here = shapely.area(shapely.intersection(parts, class_map.footprint)) > 0
    # A farm's GeoPackage also holds its ditches and hedges, which must not be sprayed as field.
    if len(layers := sorted({features[owner].layer for owner in owners[is_here]})) > 1:
        raise InputError(
            f"{boundary}: several of its layers lie on the map ({', '.join(layers)}). "
            "Export the field's boundary to a file of its own."
        )
    return list(parts[is_here]), int((~is_here).sum())


def _excluded(class_map: ClassMap, paths: Sequence[Path], reach: shapely.Geometry) -> shapely.Geometry:
    """A ditch need not be on the map to be within `reach` of the spray."""
    zones = []
    for path in paths:
        features = read_features(path, class_map.grid)
        # A well or a ditch that is drawn as a point or a line must not be passed over in silence.
        if others := sum(shape.geometry.is_empty for shape in features):
            raise InputError(
                f"{path}: {others} of its features are not polygons. Buffer them, or delete them."
            )
        require_overlap(path, features, reach, "the ground that could be sprayed")
        zones += [shape.geometry for shape in features]
    return shapely.union_all(zones)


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

"""The zones as the report shows them: a table, and labelled outlines on the map."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely

if TYPE_CHECKING:
    from agriseg.field.zones import ZoneTally

# Limits that keep the page small whatever the zones' file holds. zones.csv has everything.
_LISTED_ZONES = 1000
_LISTED_ATTRIBUTES = 4
_LISTED_CLASSES = 12
_LONGEST_TEXT = 60
_OUTLINE_VERTICES = 150_000

type ZoneRows = Sequence[Mapping[str, object]]


def zone_view(zones: ZoneTally, rows: ZoneRows, classes: Sequence[str], step: int) -> dict[str, object]:
    """What the template needs, for an overview that keeps every `step`-th pixel."""
    classes = classes[:_LISTED_CLASSES]
    attributes = [
        name for name in zones.attribute_columns if any(row[name] not in (None, "") for row in rows)
    ]
    label = next((name for name in attributes if _are_labels([row[name] for row in rows])), None)
    attributes = sorted(attributes, key=lambda name: name != label)[:_LISTED_ATTRIBUTES]
    outlines = shapely.simplify(np.array(zones.geometries, object), step)
    drawn = np.cumsum(shapely.get_num_coordinates(outlines)) <= _OUTLINE_VERTICES
    return {
        "count": len(rows),
        "attributes": [_text(name) for name in attributes],
        "rows": [([_text(row[name]) for name in attributes], row) for row in rows[:_LISTED_ZONES]],
        "classes": classes,
        "highest": {name: max(_number(row[f"{name}_share"]) for row in rows) or 1 for name in classes},
        "means": [
            name for name in zones.columns if name.endswith("_mean") and name not in zones.attribute_columns
        ],
        "outlines": "".join(map(_svg_path, outlines[drawn])),
        "labels": [
            _label(outline, row[label] if label else row["zone_number"])
            for outline, row in zip(outlines[drawn][:_LISTED_ZONES], rows, strict=False)
            if not outline.is_empty
        ],
    }


def _are_labels(values: Sequence[object]) -> bool:
    """Whether an attribute names the zones: short, and different for each."""
    texts = [str(value) for value in values if isinstance(value, str | int)]
    return len(set(texts)) == len(values) and max(map(len, texts)) <= 20


def _label(outline: shapely.Geometry, name: object) -> Mapping[str, object]:
    west, north, east, south = outline.bounds
    point, text = outline.point_on_surface(), _text(name)
    size = min((east - west) / max(len(text), 3), (south - north) / 3)
    return {"x": round(point.x), "y": round(point.y), "size": round(size, 1), "text": text}


def _svg_path(outline: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(outline))
    return "".join("M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in ring.coords) + "Z" for ring in rings)


def _number(value: object) -> float:
    return value if isinstance(value, float) else 0.0


def _text(value: object) -> str:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"

"""report.html: the page that goes to the client."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import shapely

from agriseg.field.pictures import COVER_COLOURS, Painter, cover
from agriseg.field.preview import Overview, Samples
from agriseg.field.summary import FieldMap
from agriseg.imagery.bands import RGB
from agriseg.imagery.ground import M2_PER_HA, Grid, format_length
from agriseg.models.card import Card
from agriseg.models.windows import Block
from agriseg.reports.page import compile_templates, write_page
from agriseg.reports.palette import Colour, class_colours

if TYPE_CHECKING:
    from agriseg.field.zones import ZoneTally

# Limits that keep the page small whatever the zones' file holds. zones.csv has everything.
_LISTED_ZONES = 1000
_LISTED_ATTRIBUTES = 4
_LISTED_CLASSES = 12
_LONGEST_TEXT = 60
_OUTLINE_VERTICES = 150_000
_COVER_MAPS = 4

_Rows: TypeAlias = Sequence[Mapping[str, object]]


class Report:
    """Takes the map's blocks for its pictures; `write` adds the figures."""

    def __init__(self, grid: Grid, card: Card, bands: Sequence[str]) -> None:
        self._grid, self._card = grid, card
        self._colours = class_colours(card.classes)
        self._featured = {id_: name for id_, name in enumerate(card.classes) if name not in card.background}
        self._overview = Overview(grid.height, grid.width, bands)
        self._samples = Samples(bands, self._featured)

    def warm_up(self) -> None:
        compile_templates("base.html", "field.html", "field.js")

    def add(self, block: Block) -> None:
        self._overview.add(block)
        self._samples.add(block)

    def write(self, path: Path, result: FieldMap, zones: "ZoneTally | None", rows: _Rows) -> None:
        overview, hidden = self._overview, [self._card.classes.index(name) for name in self._card.background]
        painter = Painter(overview, self._colours, hidden)
        small = result.valid_area_ha is not None and result.valid_area_ha < 1
        write_page(
            path,
            "field.html",
            map=result,
            card=self._card,
            length=format_length,
            area=lambda area_ha: _area(area_ha, in_m2=small),
            percent=_percent,
            colours=dict(zip(self._card.classes, map(_css, self._colours), strict=True)),
            view=self._view(),
            shown_bands=None if tuple(overview.bands) == RGB else overview.bands,
            imagery=painter.imagery(overview.values, overview.classes),
            overlay=painter.overlay(overview.classes),
            covers={name: cover(overview, id_) for id_, name in list(self._featured.items())[:_COVER_MAPS]},
            cover_colours=[_css(colour) for colour in COVER_COLOURS],
            samples=[
                (
                    reason,
                    each.window,
                    painter.imagery(each.values, each.classes),
                    painter.overlay(each.classes),
                )
                for reason, each in self._samples.chosen()
            ],
            zones=zones
            and _zone_table(zones, rows, list(self._featured.values())[:_LISTED_CLASSES], overview.step),
        )

    def _view(self) -> dict[str, object]:
        """How the pixel grid must be stretched and mirrored to look as the field does from above."""
        grid, step = self._grid, self._overview.step
        tall_m, wide_m = grid.pixel_sides_m or (1, 1)
        mirrored = bool(grid.crs) and grid.transform.determinant > 0
        north = None
        if grid.is_georeferenced:
            to_pixels = ~grid.transform
            up = to_pixels.e * tall_m * (1 if mirrored else -1)
            north = round(math.degrees(math.atan2(to_pixels.b * wide_m, up)))
        return {
            "height": self._overview.classes.shape[0] * step,
            "width": self._overview.classes.shape[1] * step,
            "step": step,
            "stretch": round(tall_m / wide_m, 4) * (-1 if mirrored else 1),
            "metres": wide_m if grid.gsd_m else None,
            "north": north,
        }


def _zone_table(zones: "ZoneTally", rows: _Rows, classes: Sequence[str], step: int) -> dict[str, object]:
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


def _css(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def _area(area_ha: float | None, in_m2: bool) -> str:
    if area_ha is None:
        return ""
    size, unit = (area_ha * M2_PER_HA, "m²") if in_m2 else (area_ha, "ha")
    return (
        f"{size:,.0f} {unit}"
        if size >= 100
        else f"{size:.3g} {unit}"
        if size >= 0.001 or not size
        else f"< 0.001 {unit}"
    )


def _percent(share: float | None) -> str:
    if share is None:
        return ""
    return "< 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"

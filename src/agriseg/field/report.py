"""report.html: the page that goes to the client."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agriseg.field.pictures import COVER_COLOURS, Painter, cover
from agriseg.field.preview import Overview, Samples
from agriseg.field.report_zones import ZoneRows, zone_view
from agriseg.field.summary import FieldMap
from agriseg.imagery.bands import RGB
from agriseg.imagery.ground import Grid
from agriseg.imagery.units import format_area, format_length
from agriseg.models.card import Card
from agriseg.models.windows import Block
from agriseg.reports.page import compile_templates, write_page
from agriseg.reports.palette import Colour, class_colours

if TYPE_CHECKING:
    from agriseg.field.zones import ZoneTally

_COVER_MAPS = 4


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

    def write(self, path: Path, result: FieldMap, zones: ZoneTally | None, rows: ZoneRows) -> None:
        overview, hidden = self._overview, [self._card.classes.index(name) for name in self._card.background]
        painter = Painter(overview, self._colours, hidden)
        write_page(
            path,
            "field.html",
            map=result,
            card=self._card,
            length=format_length,
            area=lambda area_ha: "" if area_ha is None else format_area(area_ha, result.valid_area_ha or 0),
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
            zones=zones and zone_view(zones, rows, list(self._featured.values()), overview.step),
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


def _css(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def _percent(share: float | None) -> str:
    if share is None:
        return ""
    return "< 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"

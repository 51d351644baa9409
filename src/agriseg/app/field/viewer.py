"""The map, and what floats on it."""

import json
from collections.abc import Callable, Sequence
from inspect import getfile
from pathlib import Path
from typing import Literal, NamedTuple

import shapely
from nicegui import ui

from agriseg.app.field.project import Point
from agriseg.imagery.ground import Grid
from agriseg.imagery.units import M2_PER_HA
from agriseg.reports.palette import Colour

Tool = Literal["outline", "erase", "corners"]
_LEAFLET = Path(getfile(ui.leaflet)).with_name("dist")


class Drawn(NamedTuple):
    """Polygons in the mosaic's pixels, with a CSS colour and the text to show under the pointer."""

    geometry: shapely.Geometry
    colour: str
    label: str = ""


class Viewer(ui.element, component="viewer.js"):
    """Its `props` say what it shows: see viewer.js. NiceGUI's own map would load tiles from the internet."""

    def __init__(self, name: str, grid: Grid) -> None:
        super().__init__()
        self.add_resource(_LEAFLET)
        self.props.update(name=name, width=grid.width, height=grid.height, pixelM=grid.pixel_sides_m)
        self.clear_drawing()

    def clear_drawing(self) -> None:
        self.props.update(shapes="[]", picture=None, tool=None)

    def draw(self, shapes: Sequence[Drawn], fill: float = 0) -> None:
        """They travel as one text, because Vue would watch every corner in a list."""
        rounded = shapely.transform([shape.geometry for shape in shapes], lambda corners: corners.round(1))
        looks = [
            {"geojson": geojson, "colour": shape.colour, "label": shape.label, "fill": fill}
            for geojson, shape in zip(shapely.to_geojson(rounded), shapes, strict=True)
        ]
        self.props["shapes"] = json.dumps(looks)

    def use(self, tool: Tool | None, colour: str = "#fff") -> None:
        self.props.update(tool=tool, colour=colour)

    def on_drawn(self, tool: Tool, handler: Callable[[list[Point]], object]) -> None:
        self.on(tool, lambda event: handler([(float(x), float(y)) for x, y in event.args["points"]]))


def css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def area_within(area_ha: float, field_ha: float) -> str:
    """The field's size picks the unit, so that areas shown together can be compared."""
    return f"{area_ha:,.3f} ha" if field_ha >= 0.5 else f"{area_ha * M2_PER_HA:,.1f} m²"


def swatch(colour: Colour) -> None:
    ui.element("span").classes("swatch").style(f"background: {css(colour)}")

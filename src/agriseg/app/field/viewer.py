"""The map, and what floats on it."""

from collections.abc import Callable
from inspect import getfile
from pathlib import Path
from typing import Literal

import shapely
from nicegui import ui

from agriseg.app.field.project import Point
from agriseg.imagery.ground import M2_PER_HA, Grid
from agriseg.reports.palette import Colour

Tool = Literal["outline", "erase", "corners"]
_LEAFLET = Path(getfile(ui.leaflet)).with_name("dist")


class Viewer(ui.element, component="viewer.js"):
    """Its `props` say what it shows: see viewer.js. NiceGUI's own map would load tiles from the internet."""

    def __init__(self, name: str, grid: Grid) -> None:
        super().__init__()
        self.add_resource(_LEAFLET)
        self.props.update(name=name, width=grid.width, height=grid.height, pixelM=grid.pixel_sides_m)
        self.props.update(shapes=[], opacity=0.7)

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


def drawn(geometry: shapely.Geometry, colour: str, label: str, fill: float = 0) -> dict[str, object]:
    """One of the viewer's `shapes`."""
    rings = shapely.get_rings(shapely.get_parts(geometry))
    corners = [shapely.get_coordinates(ring).round(1).tolist() for ring in rings]
    return {"rings": corners, "colour": colour, "label": label, "fill": fill}

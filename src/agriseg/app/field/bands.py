"""Saying which band is which."""

from nicegui import ui

from agriseg.app.field.project import Project
from agriseg.app.frame import explained
from agriseg.errors import InputError
from agriseg.imagery.bands import RGB, SENSORS, UNUSED, band_names
from agriseg.imagery.open import open_imagery
from agriseg.imagery.raster import Raster
from agriseg.imagery.source import Source

_TITLES = {"nir": "near-infrared", "rededge": "red edge", UNUSED: "not used"}
_CAMERAS = {
    "rgb": "Colour camera",
    "naip": "NAIP (colour and near-infrared)",
    "cir": "Colour-infrared",
    "micasense": "MicaSense RedEdge or Altum",
    "odm": "OpenDroneMap",
    "p4-multispectral": "DJI P4 Multispectral",
    "mavic-3m": "DJI Mavic 3M",
    "mavic-3m-odm": "DJI Mavic 3M, from OpenDroneMap",
    "sequoia": "Parrot Sequoia",
    "planetscope": "PlanetScope",
}


def band_title(name: str) -> str:
    return _TITLES.get(name, name)


def bands_form(project: Project, source: Source) -> None:
    """One choice for each band but alpha. Confirming it loads the page again."""
    found = source.names_in_order if isinstance(source, Raster) else list(source.bands)
    names = [*RGB, "nir", "rededge", "thermal", "pan", "coastal", "yellow", *source.bands, UNUSED]
    orders = {
        title: order
        for sensor, title in _CAMERAS.items()
        for order in SENSORS[sensor]
        if len(order) == len(found)
    }

    def fill(camera: str) -> None:
        for choice, name in zip(choices, orders[camera], strict=True):
            choice.value = name

    with ui.column().classes("stack max-w-sm"):
        if orders:
            ui.select(list(orders), label="Camera", on_change=lambda event: fill(event.value))
        with ui.element("div").classes("pair"):
            options = {name: band_title(name) for name in names}
            choices = [
                ui.select(options, value=name or (UNUSED if source.bands else None), label=f"Band {number}")
                for number, name in enumerate(found, start=1)
            ]
        ui.button("Confirm the bands", on_click=lambda: _confirm(project, [each.value for each in choices]))


def _confirm(project: Project, names: list[str | None]) -> None:
    with explained(project.workspace):
        bands = band_names([name for name in names if name] or [UNUSED])
        if not all(names) or set(bands) == {UNUSED}:
            raise InputError("Choose the camera, or say what each band holds.")
        open_imagery(project.mosaic, bands).close()
        project.change(bands=list(bands))
        ui.navigate.reload()

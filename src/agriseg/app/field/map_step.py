"""Step 1: confirm the bands, choose a model, map, and take the results."""

from pathlib import PurePosixPath

from nicegui import ui

from agriseg.app.downloads import download
from agriseg.app.field.bands import band_title, bands_form
from agriseg.app.field.project import MapFigures
from agriseg.app.field.session import Session
from agriseg.app.field.viewer import Drawn, area_within, swatch
from agriseg.app.frame import explained, notice
from agriseg.app.picker import pick
from agriseg.errors import InputError
from agriseg.field.rasters import CLASSES_FILE
from agriseg.field.summary import REPORT_FILE, ClassFigures
from agriseg.imagery.units import parse_length_m
from agriseg.imagery.vector_formats import READERS
from agriseg.imagery.vectors import read_shapes
from agriseg.models.file import read_card
from agriseg.reports.palette import class_colours

_DOWNLOADS = {REPORT_FILE: "Report", CLASSES_FILE: "GeoTIFF", "patches.gpkg": "Patches"}


class MapStep:
    title = "Map"

    def __init__(self, session: Session) -> None:
        self._session, self._project, self._workspace = session, session.project, session.workspace
        self._box = ui.column().classes("stack")

    def show(self) -> None:
        figures = self._project.figures()
        with self._box.clear():
            self._bands()
            if self._session.scene.grid.is_georeferenced:
                self._boundary()
            else:
                self._pixel_size()
            self._model()
            button = self._session.map_button("Map again" if figures else "Map the field")
            if figures:
                if self._project.is_map_current():
                    button.props("outline")
                else:
                    notice("The map shown was made before your last change.")
                self._results(figures)

    def _bands(self) -> None:
        source = self._session.scene.source
        with ui.dialog() as dialog, ui.card().classes("picker !w-96"):
            ui.label("Which band is which?").classes("heading")
            bands_form(self._project, source)
        with ui.row().classes("spread"):
            _described("Bands", ", ".join(map(band_title, source.bands)))
            ui.button("Change", on_click=dialog.open).props('flat dense aria-label="Change the bands"')

    def _pixel_size(self) -> None:
        def state(text: str) -> None:
            with explained(self._workspace):
                length_m = parse_length_m(text.strip() or "0")
                self._project.change(gsd_m=length_m or None)
                ui.navigate.reload()

        gsd_m = self._project.settings().gsd_m
        size = ui.input("Pixel size on the ground", placeholder="2 cm").classes("mb-3")
        size.value = f"{gsd_m * 100:g} cm" if gsd_m else ""
        size.props('hint="The image has no georeference. Without a size, areas are in pixels."')
        size.on("change", lambda event: state(event.args))

    def _boundary(self) -> None:
        name, grid = self._project.settings().boundary, self._session.scene.grid
        with ui.row().classes("spread"):
            _described("Boundary", PurePosixPath(name).name if name else "the whole mosaic")
            if name:
                ui.button("Remove", on_click=lambda: self._session.change(boundary=None)).props("flat dense")
            else:
                load = ui.button("Load", on_click=self._pick_boundary)
                load.props('flat dense aria-label="Load a boundary"')
        with explained(self._workspace):
            shapes = read_shapes(self._workspace.input(name), grid) if name else []
            self._session.viewer.draw([Drawn(shape.geometry, "#fff") for shape in shapes])

    async def _pick_boundary(self) -> None:
        if name := await pick(self._workspace, "Choose the field's boundary", READERS):
            with explained(self._workspace):
                read_shapes(self._workspace.input(name), self._session.scene.grid)
                self._session.change(boundary=name)

    def _model(self) -> None:
        settings = self._project.settings()
        files = [settings.start_from, *self._project.own_models(), settings.model]
        titles = {"weeds": "weeds (built in, for row crops)"}
        titles |= {name: PurePosixPath(name).stem for name in files if name not in titles}
        with ui.row().classes("line"):
            choice = ui.select(titles, value=settings.model, label="Model").classes("one-line grow")
            choice.on_value_change(lambda event: self._use(event.value))
            other = ui.button(icon="folder_open", on_click=self._pick_model).tooltip("Open a model file")
            other.props('flat dense aria-label="Open a model file"')

    async def _pick_model(self) -> None:
        if name := await pick(self._workspace, "Choose a model", {".agriseg"}):
            with explained(self._workspace):
                if read_card(self._workspace.input(name)).photo_side_px:
                    raise InputError(
                        f"{name}: this model is for photos. Choose one that was trained on mosaics."
                    )
                self._use(name)

    def _use(self, name: str) -> None:
        base = {} if name in self._project.own_models() else {"start_from": name}
        self._session.change(model=name, **base)

    def _results(self, figures: MapFigures) -> None:
        ui.label(f"Mapped with {figures.model['name']}").classes("heading one-line mt-2")
        colours = class_colours(list(figures.classes))
        with ui.column().classes("stack !gap-1 areas"):
            for (name, found), colour in zip(figures.classes.items(), colours, strict=True):
                with ui.row().classes("line tabular-nums"):
                    swatch(colour)
                    ui.label(name).classes("one-line grow")
                    ui.label(_area(found, figures))
                    ui.label(f"{found.share:.1%}").classes("muted w-12 text-right")
        with ui.row().classes("gap-2"):
            for name, text in _DOWNLOADS.items():
                download(self._workspace, text, self._project.file("map", name)).props("padding='4px 9px'")
        ui.label("Mistakes on the map? Correct them under Teach.").classes("muted")
        for note in figures.notes:
            notice(self._workspace.shorten(note))


def _area(found: ClassFigures, figures: MapFigures) -> str:
    if found.area_ha is None:
        return f"{found.pixels:,} px"
    return area_within(found.area_ha, sum(each.area_ha or 0 for each in figures.classes.values()))


def _described(what: str, value: str) -> None:
    with ui.element("div").classes("min-w-0"):
        ui.label(what).classes("muted")
        ui.label(value).classes("break-words")

"""Step 4: a prescription that follows its settings as they are typed."""

from functools import partial
from pathlib import PurePosixPath

from nicegui import run, ui

from agriseg.app.advice import for_the_page
from agriseg.app.field import tasks
from agriseg.app.field.project import Spray
from agriseg.app.field.session import Session
from agriseg.app.field.viewer import area_within, swatch
from agriseg.app.frame import fact, notice
from agriseg.app.job_view import POLL_S
from agriseg.app.jobs import Worker
from agriseg.errors import InputError
from agriseg.field.spray.order import BUFFER_RANGE_M, CELL_RANGE_M, RATE_RANGE, UNITS

_FORMATS = {
    "shp": "Shapefile",
    "isoxml": "ISOXML (ISOBUS terminals)",
    "geotiff": "GeoTIFF (DJI spray drones)",
}
_RANGES = {"rate": RATE_RANGE, "cell_m": CELL_RANGE_M, "buffer_m": BUFFER_RANGE_M}
_worker = Worker()


class SprayStep:
    title = "Spray"

    def __init__(self, session: Session) -> None:
        self._session, self._project = session, session.project
        self._top = ui.column().classes("stack")
        with ui.column().classes("stack") as self._form:
            self._inputs = _inputs(self._project.settings().spray)
            self._busy = ui.label("Working it out…").classes("muted -my-2")
            self._outcome = ui.column().classes("stack")
        self._showings = 0
        self._shown: list[object] | None = None
        ui.timer(POLL_S, self._follow)

    def show(self) -> None:
        figures = self._project.figures()
        self._form.visible = bool(figures) and self._project.is_map_current()
        self._showings += 1
        with self._top.clear():
            if not figures:
                ui.label("A prescription is made from the map, and there is none yet.").classes("muted")
                self._session.map_button("Map the field")
                return
            if not self._form.visible:
                notice("The map was made before your last change. A prescription needs a new one.")
                self._session.map_button("Map again")
                return
        targets = [name for name in figures.classes if name not in figures.background]
        chosen = self._inputs["classes"]
        assert isinstance(chosen, ui.select)
        chosen.set_options(targets, value=[name for name in chosen.value or () if name in targets])

    def _wanted(self) -> list[object] | None:
        """What to preview, if anything. The map may be another at each showing."""
        if self._session.step != self.title or not self._form.visible:
            return None
        return [self._showings, *(each.value for each in self._inputs.values())]

    async def _follow(self) -> None:
        """The timer waits for each run, so quick typing costs only the last one."""
        if (wanted := self._wanted()) in (None, self._shown):
            return
        self._shown = None  # The user may go back to those settings before this run ends.
        self._outcome.classes("stale pointer-events-none")
        self._busy.classes(remove="invisible")
        try:
            spray, name = self._spray(), PurePosixPath(self._project.name).stem
            folder, grid = self._project.file("map"), self._session.scene.grid
            call = partial(tasks.preview_spray, folder, name, spray, grid)
            outcome: tasks.SprayPreview | InputError | None = await run.io_bound(_worker.run, call)
            self._project.change(spray=spray)
        except (InputError, OSError) as error:
            outcome = InputError(error)
        if outcome and wanted == self._wanted():
            self._shown = wanted
            self._settle(outcome)

    def _spray(self) -> Spray:
        values = {name: each.value for name, each in self._inputs.items()}
        if not values["classes"]:
            raise InputError("Choose what to treat.")
        for name, (least, most) in _RANGES.items():
            if values[name] is None or not least <= values[name] <= most:
                label = self._inputs[name].props["label"]
                raise InputError(f"{label}: enter a number from {least:g} to {most:,g}.")
        return Spray.model_validate(values)

    def _settle(self, outcome: tasks.SprayPreview | InputError) -> None:
        self._busy.classes("invisible")
        with self._outcome.clear().classes(remove="stale pointer-events-none"):
            if isinstance(outcome, InputError):
                self._session.viewer.props["picture"] = None
                notice(self._session.workspace.shorten(outcome), "error")
            else:
                self._session.viewer.props["picture"] = outcome.picture
                _results(outcome)


def _inputs(spray: Spray) -> dict[str, ui.select | ui.number]:
    inputs: dict[str, ui.select | ui.number] = {}
    inputs["classes"] = ui.select(spray.classes, value=spray.classes, label="Treat", multiple=True)
    with ui.element("div").classes("pair"):
        inputs["rate"] = ui.number("Rate", value=spray.rate)
        inputs["unit"] = ui.select(list(UNITS), value=spray.unit, label="Unit")
        inputs["cell_m"] = ui.number("Cell size", value=spray.cell_m, step=0.25, suffix="m")
        inputs["buffer_m"] = ui.number("Safety margin", value=spray.buffer_m, step=0.25, suffix="m")
    ui.label(
        "A cell is the width that your sprayer can switch. Without RTK, use a margin of 1 m or more."
    ).classes("muted")
    inputs["format"] = ui.select(_FORMATS, value=spray.format, label="Format")
    return inputs


def _results(preview: tasks.SprayPreview) -> None:
    made = preview.prescription
    with ui.row().classes("line"):
        swatch(tasks.SPRAY_COLOUR)
        field = area_within(made.field_area_ha, made.field_area_ha)
        ui.label(f"{made.treated_share:.1%} of {field} treated").classes("heading")
    with ui.element("div").classes("facts"):
        fact(f"{made.total_product:,.2f} {made.product_unit}", "to load")
        fact(f"{max(made.saving, 0):.0%}", "product saved")
    for note in made.notes:
        notice(for_the_page(note))
    name = f"{made.name}-{made.format}.zip"
    button = ui.button("Download the prescription", icon="download")
    button.on_click(lambda: ui.download(preview.archive, name))
    ui.label("Unzip it onto a USB stick. It includes a sheet for the operator.").classes("muted")

"""The field page: choosing a mosaic, and then its four steps beside the map."""

from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlencode

from nicegui import ui

from agriseg.app.field import tasks, tiles
from agriseg.app.field.bands import bands_form
from agriseg.app.field.map_step import MapStep
from agriseg.app.field.plots_step import PlotsStep
from agriseg.app.field.project import Project, Spray, recent_mosaics
from agriseg.app.field.scene import Scene, open_scene
from agriseg.app.field.session import Session
from agriseg.app.field.spray_step import SprayStep
from agriseg.app.field.teach_step import TeachStep
from agriseg.app.frame import explained, frame, notice, welcome, workbench
from agriseg.app.job_view import JobView
from agriseg.app.picker import pick
from agriseg.app.uploads import drop_zone
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES, RASTER_SUFFIXES
from agriseg.imagery.units import format_length

_STYLE = Path(__file__).with_name("style.css").read_text("utf-8")
Step = MapStep | TeachStep | PlotsStep | SprayStep
_STEPS: dict[str, type[Step]] = {kind.title: kind for kind in (MapStep, TeachStep, PlotsStep, SprayStep)}
_MOST_RECENT = 5


def register(workspace: Workspace) -> None:
    tiles.register(workspace)

    @ui.page("/field")
    def field(mosaic: str = "", step: str = "Map") -> None:
        frame(workspace, "Field")
        ui.add_css(_STYLE)
        if not mosaic:
            _choose(workspace)
            return
        try:
            project = Project(workspace, workspace.name(workspace.input(mosaic)))
            scene = open_scene(project)
            has_bands = bool(scene.views)
        except (InputError, OSError) as error:
            _choose(workspace, workspace.shorten(error))
            return
        if has_bands:
            _Workbench(project, scene, step if step in _STEPS else "Map")
            return
        text = f"{project.mosaic.name} does not say. Choose the camera that took it, or name each band."
        with welcome("tune", "Which band is which?", text):
            bands_form(project, scene.source)


def _address(name: str, **more: str) -> str:
    return f"/field?{urlencode({'mosaic': name, **more})}"


def _choose(workspace: Workspace, problem: str = "") -> None:
    def go(path: Path) -> None:
        ui.navigate.to(_address(workspace.name(path)))

    def try_demo() -> None:
        with explained(workspace):
            path = workspace.result("demo-field", "generated-field.tif")
            if path.exists():
                go(path)
                return
            # It is 20 m wide, which a sprayer's usual cells would cover all over.
            Project(workspace, workspace.name(path)).change(spray=Spray(cell_m=0.25, buffer_m=0.1))
            job.start(partial(tasks.write_demo, path))

    with welcome("agriculture", "Map a field", "Open a drone or aerial mosaic of any size."):
        notice(problem, "error")
        with ui.row().classes("justify-center gap-3"):
            own = ui.button("Open a mosaic", icon="folder_open", on_click=lambda: _pick(workspace))
            own.props("size=16px")
            demo = ui.button("Try a generated field", on_click=try_demo).props("outline size=16px")
        job = JobView(workspace, "demo:field", go, demo)
        with explained(workspace):
            folder, text = workspace.result("uploads"), "or drop a small GeoTIFF here"
            zone = drop_zone(workspace, text, folder, RASTER_SUFFIXES, lambda files: go(files[0]))
            zone.classes("max-w-md")
            _recent(workspace)


def _recent(workspace: Workspace) -> None:
    if names := recent_mosaics(workspace):
        ui.label("Carry on with").classes("muted mt-4")
        for name in names[:_MOST_RECENT]:
            ui.link(name, _address(name)).classes("text-primary one-line max-w-full")


async def _pick(workspace: Workspace) -> None:
    if name := await pick(workspace, "Open a mosaic", IMAGE_SUFFIXES):
        ui.navigate.to(_address(name))


class _Workbench:
    def __init__(self, project: Project, scene: Scene, step: str) -> None:
        self._project = project
        sidebar, stage = workbench()
        with sidebar:
            _title(project, scene)
            with ui.tabs().props("dense no-caps align=justify active-color=primary") as self._tabs:
                for name in _STEPS:
                    ui.tab(name)
            self._tabs.classes("steps").set_value(step)
            status = ui.element("div").classes("contents")
            self._session = Session(project, scene, stage, status, self._redraw)
            self._steps: dict[str, Step] = {}
            with ui.tab_panels(self._tabs, value=step, animated=False):
                for name, kind in _STEPS.items():
                    with ui.tab_panel(name):
                        if kind is MapStep or scene.grid.is_georeferenced:
                            self._steps[name] = kind(self._session)
                        else:
                            notice("This needs a mosaic with a place on Earth. Export it as a GeoTIFF.")
        self._tabs.on_value_change(self._turn)
        self._redraw()

    def _turn(self) -> None:
        ui.navigate.history.replace(_address(self._project.name, step=str(self._tabs.value)))
        self._redraw()

    def _redraw(self) -> None:
        """Only the open step draws on the map."""
        self._session.viewer.clear_drawing()
        self._session.hint.text = ""
        self._session.step = str(self._tabs.value)
        if step := self._steps.get(self._session.step):
            with explained(self._project.workspace):
                step.show()


def _title(project: Project, scene: Scene) -> None:
    grid = scene.grid
    size = f"{grid.width:,} × {grid.height:,} px" + (f" of {format_length(grid.gsd_m)}" if grid.gsd_m else "")
    with ui.row().classes("spread"):
        with ui.element("div").classes("min-w-0"):
            ui.label(PurePosixPath(project.name).name).classes("heading one-line").tooltip(project.name)
            ui.label(size).classes("muted")
        other = ui.button(icon="folder_open", on_click=lambda: _pick(project.workspace))
        other.props('flat dense aria-label="Open another mosaic"').tooltip("Open another mosaic")

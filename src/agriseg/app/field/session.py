"""What the steps of one open field page share."""

from collections.abc import Callable
from functools import partial

from nicegui import ui

from agriseg.app.field import tasks, tiles
from agriseg.app.field.preview import write_preview
from agriseg.app.field.project import MapFigures, Project, version
from agriseg.app.field.scene import NDVI, NDVI_COLOURS, Scene
from agriseg.app.field.viewer import Viewer, css, swatch
from agriseg.app.frame import explained
from agriseg.app.job_view import JobView
from agriseg.field.rasters import CLASSES_FILE
from agriseg.reports.palette import class_colours


class Session:
    """Makes the map and its controls on `stage`, and the progress of mapping in `status`.

    `redraw` is called whenever the choices or the results have changed.
    """

    def __init__(
        self,
        project: Project,
        scene: Scene,
        stage: ui.element,
        status: ui.element,
        redraw: Callable[[], object],
    ) -> None:
        self.project, self.scene, self.workspace, self._redraw = project, scene, project.workspace, redraw
        self.step = ""
        """The title of the one that is open."""
        self._stage = stage
        self._fade(0.7)
        with stage:
            self.viewer = Viewer(project.name, scene.grid)
            self._view = ui.toggle(list(scene.views), value=next(iter(scene.views)), on_change=self._show)
            self._view.classes("floating views").set_visibility(len(scene.views) > 1)
            fit = ui.button(icon="crop_free", color=None, on_click=lambda: self.viewer.run_method("fit"))
            fit.classes("floating whole").props('aria-label="Show the whole field"')
            self.hint = ui.label().classes("floating hint")
            self._legend = ui.column().classes("floating legend")
            if scene.needs_preview:
                self._prepare_preview()
        with status:
            self._mapping = JobView(self.workspace, f"map:{project.name}", lambda _: self.refresh())
        self._show()

    def change(self, **choices: object) -> None:
        with explained(self.workspace):
            self.project.change(**choices)
            self.refresh()

    def refresh(self) -> None:
        self._show()
        self._redraw()

    def map_button(self, text: str, **choices: object) -> ui.button:
        """Maps the field, after making these choices."""

        def start() -> None:
            with explained(self.workspace):
                project = self.project
                project.change(**choices)
                arguments = project.mosaic, project.file("map"), project.stamp()
                self._mapping.start(partial(tasks.map_mosaic, *arguments, **project.map_options()))

        button = ui.button(text, icon="play_arrow", on_click=start)
        return button.bind_enabled_from(self._mapping, "is_idle")

    def _prepare_preview(self) -> None:
        def done(_: None) -> None:
            self._show()
            box.delete()

        preview, bands = self.scene.preview, self.project.settings().bands
        with ui.element("div").classes("floating waiting") as box:
            ui.label("This mosaic has no overviews").classes("heading")
            ui.label("One is being made, once. Meanwhile you can zoom in, or map it.").classes("muted mb-3")
            job = JobView(self.workspace, f"preview:{preview}", done)
        job.start(partial(write_preview, self.project.mosaic, bands, self.scene.shown_bands, preview))

    def _show(self) -> None:
        figures, view = self.project.figures(), self._view.value
        shown = version(self.scene.preview.name, self.scene.needs_preview)
        mapped = version(self.project.file("map", CLASSES_FILE))
        imagery = tiles.address(self.project, view, shown)
        classes = tiles.address(self.project, tiles.CLASSES, mapped) if figures else None
        self.viewer.props.update(imagery=imagery, classes=classes)
        with self._legend.clear():
            if view == NDVI:
                _ndvi_legend()
            if figures:
                self._class_legend(figures)

    def _class_legend(self, figures: MapFigures) -> None:
        for name, colour in zip(figures.classes, class_colours(list(figures.classes)), strict=True):
            if name not in figures.background:
                with ui.row().classes("line"):
                    swatch(colour)
                    ui.label(name).classes("one-line")
        with ui.row().classes("line"):
            ui.label("Opacity").classes("muted")
            slider = ui.slider(min=0, max=1, step=0.05, value=self._opacity)
            slider.props('dense aria-label="Opacity"').classes("!w-auto grow")
            slider.on_value_change(lambda event: self._fade(event.value))

    def _fade(self, opacity: float) -> None:
        """By a style, since any change to the viewer would send all its shapes again."""
        self._opacity = opacity
        self._stage.style(f"--classes-opacity: {opacity}")


def _ndvi_legend() -> None:
    stops = ", ".join(map(css, NDVI_COLOURS))
    ui.element("div").classes("ramp").style(f"background: linear-gradient(to right, {stops})")
    with ui.row().classes("spread muted"):
        for text in ("0", "NDVI", "1"):
            ui.label(text)

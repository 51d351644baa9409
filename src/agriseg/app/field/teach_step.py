"""Step 2: outline a few examples of each class, train on them, and apply the new model."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from nicegui import events, ui

from agriseg.app import tasks
from agriseg.app.downloads import download
from agriseg.app.field.outlines import CLASS, Outlines
from agriseg.app.field.project import Point
from agriseg.app.field.session import Session
from agriseg.app.field.viewer import Drawn, css, swatch
from agriseg.app.frame import complain, explained, notice
from agriseg.app.train_panel import TrainPanel, next_model
from agriseg.datasets.names import distinct
from agriseg.errors import InputError
from agriseg.models.model import load_model
from agriseg.reports.palette import Colour, class_colours

_OUTLINING = "Drag around an example, or click its corners. Right-drag or the arrow keys move the map."


class TeachStep:
    title = "Teach"

    def __init__(self, session: Session) -> None:
        self._session, self._project, self._workspace = session, session.project, session.workspace
        self._outlines = Outlines(session.project, session.scene.grid)
        self._pen: str | None = None
        self._is_erasing = False
        ui.label(
            "Zoom in, choose a class, and outline a few examples of it, above all where the map is wrong. "
            "Stay inside each plant's edge."
        ).classes("muted")
        self._box = ui.column().classes("stack !gap-2")
        key = f"train:{self._project.name}"
        TrainPanel(self._workspace, key, self._training, lambda _: session.refresh())
        self._outcome = ui.column().classes("stack")
        session.viewer.on_drawn("outline", self._add_outline)
        session.viewer.on_drawn("erase", lambda points: self._edit(self._outlines.erase, points[0]))
        ui.keyboard(self._undo_on_control_z)

    def show(self) -> None:
        with self._box.clear():
            try:
                self._tools()
            except InputError as error:
                notice(self._workspace.shorten(error), "error")
        with self._outcome.clear():
            if models := self._project.own_models():
                self._offer(models[-1])
            with ui.row().classes("gap-2"):
                if self._outlines.path.exists():
                    download(self._workspace, "Outlines", self._outlines.path)
                if models:
                    download(self._workspace, "Model", self._workspace.input(models[-1]))

    def _counts(self, labels: list[str]) -> dict[str, int]:
        """The number of outlines in each class that is offered or used."""
        settings, counts = self._project.settings(), Counter(label.casefold() for label in labels)
        offered = settings.classes or load_model(self._project.model(settings.start_from)).card.classes
        return {name: counts[name.casefold()] for name in distinct([*offered, *labels])}

    def _tools(self) -> None:
        shapes = self._outlines.read()
        labels = [str(shape.attributes[CLASS]) for shape in shapes]
        counts = self._counts(labels)
        colours = dict(zip(counts, class_colours(list(counts)), strict=True))
        for name, colour in colours.items():
            self._pen_row(name, colour, counts)
        self._buttons(list(counts))
        viewer, inks = self._session.viewer, {name.casefold(): css(each) for name, each in colours.items()}
        drawn = [
            Drawn(shape.geometry, inks.get(label.casefold(), "#fff"), label)
            for shape, label in zip(shapes, labels, strict=True)
        ]
        viewer.draw(drawn, fill=0.3)
        if self._pen in colours:
            viewer.use("outline", css(colours[self._pen]))
            self._session.hint.text = _OUTLINING
        else:
            viewer.use("erase" if self._is_erasing else None)
            self._session.hint.text = "Click an outline to erase it." if self._is_erasing else ""

    def _pen_row(self, name: str, colour: Colour, counts: dict[str, int]) -> None:
        chosen, count = name == self._pen, counts[name]
        with ui.item(on_click=lambda: self._take(None if chosen else name)).classes("pen") as row:
            swatch(colour)
            ui.label(name).classes("one-line grow")
            ui.label(f"{count} outline{'s' * (count != 1)}").classes("muted shrink-0 mr-1")
            if not count and len(counts) > 2:
                others = [other for other in counts if other != name]
                remove = ui.button(icon="close", color="grey").props("flat dense round size=sm")
                remove.on("click.stop", lambda: self._session.change(classes=others))
                remove.props('aria-label="Remove this class"')
                remove.tooltip("Leave this class out of the new model")
        row.classes("chosen" if chosen else "")

    def _buttons(self, classes: list[str]) -> None:
        with ui.row().classes("spread"):
            with ui.button("Add a class", icon="add").props("flat dense"), ui.menu().classes("p-2"):
                name = ui.input("Its name, then Enter").props("autofocus maxlength=40")
                name.on("keydown.enter", lambda: self._add_class(classes, name.value or ""))
            erase = ui.button(
                "Erase", icon="backspace", on_click=lambda: self._take(None, not self._is_erasing)
            )
            erase.props("dense" if self._is_erasing else "dense flat")
            undo = ui.button("Undo", icon="undo", on_click=lambda: self._edit(self._outlines.undo))
            undo.props("flat dense").set_enabled(self._outlines.can_undo)

    def _take(self, pen: str | None, erase: bool = False) -> None:
        self._pen, self._is_erasing = pen, erase
        self.show()

    def _add_class(self, classes: list[str], name: str) -> None:
        extended = distinct([*classes, name.strip()])
        if not name.strip() or len(extended) == len(classes):
            complain("Give the class a name that is new.")
            return
        self._pen, self._is_erasing = extended[-1], False
        self._session.change(classes=list(extended))

    def _add_outline(self, points: list[Point]) -> None:
        if self._pen:
            self._edit(self._outlines.add, points, self._pen)

    def _edit(self, change: Callable[..., None], *arguments: object) -> None:
        with explained(self._workspace):
            change(*arguments)
            self.show()

    def _undo_on_control_z(self, event: events.KeyEventArguments) -> None:
        is_undo = event.action.keydown and event.key == "z" and (event.modifiers.ctrl or event.modifiers.meta)
        if is_undo and self._session.step == self.title:
            self._edit(self._outlines.undo)

    def _training(self, minutes: float) -> Callable[..., Path]:
        """Each round starts from the same model with all the outlines, so an erased one leaves no trace."""
        counts = self._counts([str(shape.attributes[CLASS]) for shape in self._outlines.read()])
        if missing := [name for name, count in counts.items() if not count]:
            raise InputError(
                f"Outline some {' and some '.join(missing)} first. The new model knows only what you outline."
            )
        settings = self._project.settings()
        return partial(
            tasks.train,
            self._project.mosaic,
            next_model(self._project.file("models"), "my-model"),
            labels=self._outlines.path,
            classes=list(counts),
            bands=settings.bands,
            start_from=self._project.model(settings.start_from),
            minutes=minutes,
        )

    def _offer(self, model: str) -> None:
        title = PurePosixPath(model).stem
        if self._project.settings().model == model and self._project.is_map_current():
            text = f"The map is by {title}. Correct it and train again, or go on to Spray."
            ui.label(text).classes("muted")
        else:
            self._session.map_button(f"Apply {title}", model=model)

"""The form for `measure`'s options: scale, model and main leaf."""

from typing import NamedTuple

from nicegui import ui

from agriseg.app.downloads import address
from agriseg.app.frame import explained
from agriseg.app.leaf.desk import models_folder
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError
from agriseg.leaf.corrections.album import Settings
from agriseg.leaf.sheet import write_sheet


class _Kind(NamedTuple):
    title: str
    quantity: str
    usual: float | None


_KINDS = {
    "sheet": _Kind("Printed sheet, if it is there", "", None),
    "dpi": _Kind("Scanner", "Resolution (dpi)", 300),
    "dots": _Kind("Four dots", "Side (cm)", None),
    "square": _Kind("Coloured square", "Side (cm)", None),
    "px_per_cm": _Kind("Fixed camera", "Pixels per cm", None),
}


class OptionsForm:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace = workspace
        kind, number = _scale_of(settings)
        with ui.row().classes("spread"):
            titles = {name: each.title for name, each in _KINDS.items()}
            self._kind = ui.select(titles, value=kind, label="Scale from").classes("grow min-w-0")
            self._number = ui.number(value=number, min=0).props("step=any").classes("w-36")
        with ui.row().classes("items-center gap-1 muted") as self._sheets:
            ui.label("Print the sheet at 100%:")
            for paper in ("A4", "Letter"):
                ui.button(paper, on_click=lambda paper=paper: self._print(paper.lower())).props("flat dense")
        self._model = ui.select(self._models(settings.model), value=settings.model, label="Model")
        self._target = ui.checkbox("Only each photo's main leaf", value=settings.target).props("dense")
        self._show_kind(number)
        self._kind.on_value_change(lambda: self._show_kind(_KINDS[self._kind.value].usual))

    def settings(self) -> Settings:
        kind, number = self._kind.value, self._number.value
        scale: dict[str, object] = {}
        if kind != "sheet":
            if not (number and number > 0):
                raise InputError(f"{_KINDS[kind].quantity}: give a number above 0.")
            scale = {"scale": f"{kind}:{number:g}cm"} if kind in ("dots", "square") else {kind: number}
        return Settings.model_validate({"model": self._model.value, "target": self._target.value} | scale)

    def choose_model(self, name: str) -> None:
        self._model.set_options(self._models(name), value=name)

    def _models(self, chosen: str) -> dict[str, str]:
        files = [
            *models_folder(self._workspace).glob("*.agriseg"),
            *self._workspace.entries(".", {".agriseg"}),
        ]
        own = {self._workspace.name(file): file.stem for file in sorted(files) if file.is_file()}
        return {chosen: f"{chosen} (missing)", "leaf": "Bundled leaf model"} | own

    def _show_kind(self, number: float | None) -> None:
        quantity = _KINDS[self._kind.value].quantity
        self._number.label, self._number.value = quantity, number
        self._number.visible, self._sheets.visible = bool(quantity), not quantity

    def _print(self, paper: str) -> None:
        with explained(self._workspace):
            path = self._workspace.result(f"scale-sheet-{paper}.pdf")
            write_sheet(path, paper=paper)
            ui.download(address(self._workspace, path))


def _scale_of(settings: Settings) -> tuple[str, float | None]:
    if settings.dpi:
        return "dpi", settings.dpi
    if settings.px_per_cm:
        return "px_per_cm", settings.px_per_cm
    kind, _, side = (settings.scale or "sheet").partition(":")
    return kind, float(side.removesuffix("cm")) if side else None

"""The beginning of every leaf page, and the page before any photos are open."""

from datetime import date
from functools import partial
from pathlib import Path

from nicegui import ui

from agriseg.app.frame import explained, frame, notice, welcome
from agriseg.app.leaf.desk import Desk
from agriseg.app.picker import pick
from agriseg.app.uploads import drop_zone
from agriseg.imagery.photo import PHOTO_SUFFIXES

_MOST_EARLIER = 5
_STYLE = Path(__file__).with_name("leaf.css").read_text("utf-8")


def begin(desk: Desk) -> None:
    frame(desk.workspace, "Leaves")
    ui.add_css(_STYLE)


def show_start(desk: Desk, error: object = "") -> None:
    workspace, dropped = desk.workspace, f"photos-{date.today()}"
    text = "Every leaf is outlined and measured. Then look the outlines over, and put right what is wrong."
    with welcome("eco", "Measure leaves", text):
        notice(workspace.shorten(error), "error")
        drop_zone(
            workspace,
            "Drop photos or scans here, or click to choose them",
            workspace.root / dropped,
            PHOTO_SUFFIXES,
            lambda _: open_folder(desk, dropped),
        ).classes("roomy")
        ui.button("Open a folder", icon="folder_open", on_click=lambda: choose_folder(desk))
        with explained(workspace), ui.row().classes("items-center justify-center gap-1"):
            if earlier := desk.earlier_folders()[:_MOST_EARLIER]:
                ui.label("Carry on with").classes("muted")
            for folder in earlier:
                name = workspace.root.name if folder == "." else folder
                ui.button(name, on_click=partial(open_folder, desk, folder)).props("flat dense")


async def choose_folder(desk: Desk) -> None:
    if folder := await pick(desk.workspace, "Open a folder of photos", PHOTO_SUFFIXES, folder=True):
        open_folder(desk, folder)


def open_folder(desk: Desk, folder: str) -> None:
    with explained(desk.workspace):
        ui.navigate.to(desk.address(desk.album(folder)))


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"

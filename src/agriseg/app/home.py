"""The first page: which of the two jobs."""

from nicegui import ui

from agriseg.app.frame import frame
from agriseg.app.workspace import RESULTS, Workspace

_JOBS = (
    (
        "/field",
        "agriculture",
        "Map a field",
        "Open a drone mosaic, find the weeds, and make a prescription for the sprayer.",
    ),
    (
        "/leaves",
        "eco",
        "Measure leaves",
        "Open photos or scans, get every leaf's area, and follow plants as they grow.",
    ),
)


def register(workspace: Workspace) -> None:
    @ui.page("/")
    def home() -> None:
        frame(workspace)
        with ui.column().classes("welcome"):
            ui.label("From crop imagery to numbers").classes("title").props('role="heading" aria-level="1"')
            ui.label("Everything runs on this computer. No picture leaves it.").classes("lead")
            with ui.element("div").classes("choices"):
                for address, icon, title, text in _JOBS:
                    with ui.link(target=address):
                        ui.icon(icon).classes("emblem")
                        ui.label(title).classes("heading")
                        ui.label(text).classes("muted")
            ui.label(
                f"The app reads your files in {workspace.root}, and saves its work there in {RESULTS}."
            ).classes("muted break-words max-w-full")

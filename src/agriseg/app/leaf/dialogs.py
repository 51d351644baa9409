"""The editor's two questions."""

import asyncio

from nicegui import ui

from agriseg.app.frame import explained, notice
from agriseg.app.job_view import JobView
from agriseg.app.leaf import sam
from agriseg.app.workspace import Workspace
from agriseg.leaf.corrections.labels import Ruler

_CM_PER_UNIT = {"cm": 1, "mm": 0.1, "inch": 2.54}


async def ask_distance(
    workspace: Workspace, start: tuple[float, float], end: tuple[float, float]
) -> tuple[Ruler, bool] | None:
    """The ruler between two points, and whether it holds for every photo."""

    def submit() -> None:
        with explained(workspace):
            length_cm = round((length.value or 0) * _CM_PER_UNIT[unit.value], 9)
            dialog.submit((Ruler(start, end, length_cm), for_all.value))

    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("question"):
        ui.label("How far apart are the two points?").classes("heading")
        with ui.row().classes("spread"):
            length = ui.number("Distance").props("autofocus step=any").classes("grow")
            length.on("keydown.enter", submit, args=[])
            unit = ui.toggle(list(_CM_PER_UNIT), value="cm")
        for_all = ui.checkbox("Use for all photos: the camera and its zoom never changed").props("dense")
        ui.label(
            "This is right where the camera looks straight down, and the ruler lies level with the leaves."
        ).classes("muted")
        with ui.row().classes("justify-end gap-2"):
            ui.button("Cancel", on_click=dialog.close).props("flat")
            ui.button("Set scale", on_click=submit)
    answer: tuple[Ruler, bool] | None = await dialog
    dialog.delete()
    return answer


async def get_sam(workspace: Workspace) -> bool:
    """Whether SAM can be used. If not yet, say what to install, or ask before downloading it."""
    if sam.is_installed() and await asyncio.to_thread(sam.weights_folder) is not None:
        return True
    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("question"):
        ui.label("Outline a leaf with one click").classes("heading")
        if sam.is_installed():
            ui.label(
                f"This uses Meta's model SAM 2.1 (Apache-2.0), a download of {sam.MEGABYTES} MB from "
                "huggingface.co. It is fetched once, and only if you press Download. "
                "No photo leaves this computer."
            )
            button = ui.button("Download", icon="download")
            job = JobView(workspace, "download-sam", lambda _: dialog.submit(True), button)
            button.on_click(lambda: job.start(sam.download))
        else:
            notice(
                'This needs PyTorch and transformers. Run pip install ".[train]" in the agriseg folder, '
                "and start the app again."
            )
        ui.button("Draw outlines instead", on_click=dialog.close).props("flat")
    is_ready = bool(await dialog)
    dialog.delete()
    return is_ready

"""Choosing a file or a folder within the workspace."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from nicegui import ui

from agriseg.app.frame import explained
from agriseg.app.workspace import Workspace

_MOST_SHOWN = 200


async def pick(
    workspace: Workspace, title: str, suffixes: Collection[str], *, folder: bool = False
) -> str | None:
    """Ask for a file with one of these endings, or for a `folder` of them. Gives its name, or None."""
    with ui.context.client.content:  # The caller's own element may be redrawn while the dialog is open.
        dialog = _Picker(workspace, title, suffixes, folder)
    chosen: str | None = await dialog
    if not dialog.is_deleted:  # As it is when the tab was closed or left.
        dialog.delete()
    return chosen


class _Picker(ui.dialog):
    def __init__(self, workspace: Workspace, title: str, suffixes: Collection[str], folder: bool) -> None:
        super().__init__()
        self._workspace, self._suffixes, self._wants_folder = workspace, suffixes, folder
        self._folder, self._entries = PurePosixPath(), list[Path]()
        with self, ui.card().classes("picker"):
            ui.label(title).classes("heading")
            self._trail = ui.row().classes("items-center gap-0")
            self._filter = ui.input(placeholder="Filter by name", on_change=self._list)
            self._rows = ui.list().classes("entries")
            with ui.row().classes("justify-end gap-2"):
                ui.button("Cancel", on_click=self.close).props("flat")
                if folder:
                    ui.button("Use this folder", on_click=lambda: self.submit(str(self._folder)))
        self._enter(self._folder)

    def _enter(self, folder: PurePosixPath) -> None:
        with explained(self._workspace):
            self._entries, self._folder = self._workspace.entries(str(folder), self._suffixes), folder
            with self._trail.clear():
                for step in [*reversed(folder.parents), folder]:
                    if step.name:
                        ui.icon("chevron_right")
                    name = step.name or self._workspace.root.name
                    ui.button(name, on_click=partial(self._enter, step)).props("flat dense")
            self._filter.value = ""
            self._filter.visible = len(self._entries) > 12
            self._list()

    def _list(self) -> None:
        wanted = (self._filter.value or "").casefold()
        entries = [entry for entry in self._entries if wanted in entry.name.casefold()]
        with self._rows.clear():
            for entry in entries[:_MOST_SHOWN]:
                self._row(entry)
            if len(entries) > _MOST_SHOWN:
                ui.label(f"and {len(entries) - _MOST_SHOWN:,} more: filter by name").classes("muted p-4")
            if not entries:
                endings = " ".join(sorted(self._suffixes))
                ui.label(f"No file here ends in {endings}").classes("muted p-4")

    def _row(self, entry: Path) -> None:
        name, is_folder = self._folder / entry.name, entry.is_dir()
        with ui.item() as item:
            ui.icon("folder" if is_folder else "description", size="20px", color="primary")
            ui.label(entry.name).classes("one-line grow")
            if not is_folder:
                with suppress(OSError):  # It may have gone since it was listed.
                    ui.label(f"{max(entry.stat().st_size / 1e6, 0.1):,.1f} MB").classes("muted shrink-0")
        if is_folder:
            item.on_click(lambda: self._enter(name))
        elif not self._wants_folder:
            item.on_click(lambda: self.submit(str(name)))

"""Files dropped onto a page. They are kept in the workspace, and never replace one that is there."""

import filecmp
import re
from collections.abc import Awaitable, Callable, Collection
from inspect import isawaitable
from pathlib import Path

from nicegui import ui
from nicegui.elements.upload_files import FileUpload

from agriseg.app.frame import complain, explained
from agriseg.app.guards import MAX_UPLOAD_BYTES
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError
from agriseg.jobs.outputs import scratch_near

_NOT_PORTABLE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')


def drop_zone(
    workspace: Workspace,
    text: str,
    folder: Path,
    suffixes: Collection[str],
    on_saved: Callable[[list[Path]], object],
) -> ui.element:
    """A place to drop files on, or to click. `on_saved` gets all the files of one drop, now in `folder`."""
    saved: list[Path] = []
    limits = (
        f"Files must end in {' '.join(sorted(suffixes))} and have {MAX_UPLOAD_BYTES // 10**6} MB at most. "
        f"Copy larger ones into {workspace.root}."
    )

    async def save(file: FileUpload) -> None:
        with explained(workspace):
            if Path(file.name).suffix.lower() not in suffixes:
                raise InputError(f"{file.name}: {limits}")
            saved.append(await _keep(file, workspace.path(folder)))

    with ui.element("div").classes("drop") as zone:
        ui.icon("upload_file", size="24px")
        label = ui.label(text)
        upload = _Upload(save, limits, suffixes)

    async def finish() -> None:
        files, label.text = sorted(set(saved)), text
        saved.clear()
        upload.reset()
        if files and isawaitable(outcome := on_saved(files)):
            await outcome

    zone.on("click", js_handler=f"e => e.target.type == 'file' || runMethod({upload.id}, 'pickFiles', [])")
    upload.on("start", lambda: label.set_text("Copying…"))
    upload.on("finish", finish)
    return zone


class _Upload(ui.upload):
    def __init__(self, save: Callable[..., Awaitable[None]], limits: str, suffixes: Collection[str]) -> None:
        super().__init__(multiple=True, auto_upload=True, max_file_size=MAX_UPLOAD_BYTES)
        self._save = save
        self.props["accept"] = ",".join(sorted(suffixes))
        self.on_rejected(lambda: complain(f"Some files were not taken. {limits}"))
        self.on("failed", lambda: complain("A file could not be copied. Drop it again."), args=[])

    async def handle_uploads(self, files: list[FileUpload]) -> None:
        """Save before answering, so that the browser's `finish` comes after the last file is in place."""
        with self:
            for file in files:
                await self._save(file)


async def _keep(file: FileUpload, folder: Path) -> Path:
    name = Path(_NOT_PORTABLE.sub("_", file.name))
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_near(folder) as scratch:
        draft = scratch / "upload"
        await file.save(draft)
        path, number = folder / name, 1
        while path.is_symlink() or (path.exists() and not filecmp.cmp(draft, path, shallow=False)):
            number += 1
            path = folder / f"{name.stem} ({number}){name.suffix}"
        return path if path.exists() else draft.rename(path)

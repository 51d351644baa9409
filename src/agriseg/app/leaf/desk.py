"""What the leaf pages share: where an album's files lie, the one photo that is open, and two workers."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlencode

from nicegui import background_tasks

from agriseg.app import jobs
from agriseg.app.workspace import RESULTS, Workspace
from agriseg.errors import InputError
from agriseg.leaf.corrections.album import Album, Contents, Entry, Settings
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.growth.facts import natural
from agriseg.models.model import BUNDLED

PAUSE_S = 10
"""Masks and tables follow after this long without an edit. The labels are saved at once."""
_WHOLE_WORKSPACE = "+all"


@dataclass
class _Open:
    album: Album
    name: str
    version: str
    editor: Editor
    is_published: bool = True


class Desk:
    """Its plain methods block, so pages call them on a thread."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.sam = workspace, jobs.Worker()
        self._writer, self._lock = jobs.Worker(), threading.Lock()
        self._open: _Open | None = None
        self._orders: dict[Album, list[str]] = {}
        self._edit_count = 0

    def album(self, folder: str) -> Album:
        workspace = self.workspace
        photos = workspace.input(folder)
        if not photos.is_dir() or photos.is_relative_to(workspace.root / RESULTS):
            raise InputError(f"{folder}: this is not a folder of photos. Choose another.")
        name = workspace.name(photos)
        # Results lie side by side, so that a subfolder's never lie within its parent's.
        escaped = name.replace("%", "%25").replace("+", "%2B")
        flat = _WHOLE_WORKSPACE if name == "." else escaped.replace("/", "+")
        labels, output = workspace.result("leaf-labels", name), workspace.result("leaves", flat)
        album = Album(workspace.root, photos, labels, output, workspace.root / RESULTS)
        if (model := album.settings().model) not in BUNDLED:
            workspace.path(model)
        return album

    def earlier_folders(self) -> list[str]:
        """The folders that have results, the latest first."""
        outputs = (self.workspace.path(RESULTS) / "leaves").glob("[!.]*")
        flat = [output.name for output in sorted(outputs, key=lambda output: -output.lstat().st_mtime)]
        names = ["." if name == _WHOLE_WORKSPACE else unquote(name.replace("+", "/")) for name in flat]
        return [name for name in names if (self.workspace.root / name).is_dir()]

    def address(self, album: Album, page: str = "", **query: object) -> str:
        return f"/leaves{page}?{urlencode({'folder': self.workspace.name(album.folder)} | query)}"

    def start_measuring(self, album: Album, settings: Settings) -> None:
        jobs.start(job_key("measure", album), partial(album.measure, settings))

    def contents(self, album: Album) -> Contents:
        """The entries come with those to look at first. The editor's arrows keep this order."""
        with self._lock:
            self._publish()
        contents = album.contents()
        is_scaled = has_any_scale(contents.entries)
        contents.entries.sort(
            key=lambda entry: (not entry.failure, not concerns(entry, is_scaled), natural(entry.name))
        )
        self._orders[album] = [entry.name for entry in contents.entries if not entry.failure]
        return contents

    def order(self, album: Album) -> list[str]:
        if album not in self._orders:
            self.contents(album)
        return self._orders[album]

    def work_on[Result](
        self, album: Album, name: str, seen: str | None, work: Callable[[Editor], Result]
    ) -> tuple[Result, str]:
        """Give `work`'s result and the photo's new version. A page that has `seen` another one is refused."""
        with self._lock:
            version = album.version(name)
            if seen not in (None, version):
                raise InputError("This photo was changed elsewhere, and is now shown as it is. Try again.")
            held = self._open
            if held is None or (held.album, held.name, held.version) != (album, name, version):
                self._publish()
                held = self._open = _Open(album, name, version, album.edit(name))
            result = work(held.editor)
            held.version = album.version(name)
            held.is_published &= held.version == version
            return result, held.version

    def write_tables(self, album: Album, *, required: bool = False) -> None:
        with self._lock:
            self._publish()
        self._writer.run(album.require_tables if required else album.write_tables)

    def write_tables_soon(self, album: Album) -> None:
        async def write(edit: int) -> None:
            await asyncio.sleep(PAUSE_S)
            if edit == self._edit_count:
                with suppress(InputError, OSError):  # A spreadsheet may hold the table. Download will say so.
                    await asyncio.to_thread(self.write_tables, album)

        self._edit_count += 1
        background_tasks.create(write(self._edit_count))

    def _publish(self) -> None:
        held = self._open
        if held and not held.is_published:
            held.is_published = True  # If this fails, the album finds the photo behind its labels.
            if held.version == held.album.version(held.name) and (entry := held.album.entry(held.name)):
                held.album.publish(entry, held.editor)


def job_key(kind: str, album: Album) -> str:
    return f"{kind}:{album.folder}"


def models_folder(workspace: Workspace) -> Path:
    return workspace.result("leaf-models")


def has_any_scale(entries: Sequence[Entry]) -> bool:
    return any(entry.measured and entry.measured.scale_source for entry in entries)


def concerns(entry: Entry, others_have_scale: bool) -> list[str]:
    """Why a photo comes early in the gallery. Where no photo has a scale, its absence singles none out."""
    if entry.measured is None:
        return []
    no_scale = ["no scale"] if others_have_scale and entry.measured.no_scale_reason else []
    return no_scale + ([] if entry.is_checked else entry.measured.concerns)

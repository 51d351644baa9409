"""The folder that the app was started on. Every path that the app reads or writes comes from here."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from agriseg.app.advice import for_the_page
from agriseg.errors import InputError

RESULTS = "agriseg-results"


class Workspace:
    """Pages hold names, which are relative and use `/`; the library gets paths."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: this is not a folder. Name the folder that holds your imagery.")
        self.root = folder.resolve()

    def path(self, name: str | Path) -> Path:
        """The place of `name`, which need not exist, unless `..` or a link takes it out of the folder."""
        path = Path(os.path.normpath(self.root / name))
        if "\0" in str(path) or not (path.is_relative_to(self.root) and self._holds(path)):
            raise InputError(
                f"{name}: this lies outside the folder that the app was started on. "
                "Copy it in, or start the app on a folder that holds it."
            )
        return path

    def input(self, name: str | Path) -> Path:
        """A file or folder to read. What is read with it, its sidecars or contents, must be inside too."""
        path = self.path(name)
        if not path.exists():
            raise InputError(f"{name}: there is no such file or folder. It may have been moved or renamed.")
        self._require_parts_inside(path)
        return path

    def result(self, *parts: str | Path) -> Path:
        """A place to write, below the one folder in which the app keeps everything that it makes."""
        path = self.path(Path(RESULTS, *parts))
        if not path.is_relative_to(self.root / RESULTS):
            raise InputError(f"{Path(*parts)}: this is not one of the app's results.")
        if path.exists():
            self._require_parts_inside(path)
        return path

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def entries(self, folder: str, suffixes: Collection[str]) -> list[Path]:
        """A folder's visible subfolders, then its files with these endings."""
        found = []
        for entry in self.path(folder).iterdir():
            is_visible = not entry.name.startswith(".") and entry.name.isprintable()
            if is_visible and (entry.suffix.lower() in suffixes or entry.is_dir()) and self._holds(entry):
                found.append(entry)
        return sorted(found, key=lambda entry: (not entry.is_dir(), entry.name.casefold()))

    def shorten(self, message: object) -> str:
        """A message from the library, with names in place of whole paths, and controls for options."""
        return for_the_page(str(message).replace(f"{self.root}{os.sep}", ""))

    def _require_parts_inside(self, path: Path) -> None:
        for part in everything_in(path) if path.is_dir() else _with_same_stem(path):
            if part.is_symlink():
                self.path(self.name(part))

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)


def everything_in(folder: Path) -> Iterator[Path]:
    """A running job's folders come and go. `os.walk` passes over one that has gone, where `rglob` raises."""
    for parent, subfolders, files in os.walk(folder):
        yield from (Path(parent, name) for name in subfolders + files)


def _with_same_stem(file: Path) -> list[Path]:
    start = f"{file.stem.casefold()}."
    _, subfolders, files = next(os.walk(file.parent), ("", [], []))
    return [file.parent / name for name in subfolders + files if name.casefold().startswith(start)]

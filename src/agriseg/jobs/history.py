"""A file that a person edits step by step, here or in another program."""

import hashlib
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from agriseg.jobs.outputs import whole


@dataclass(frozen=True)
class History:
    """Saves `path`, with its last `steps` versions in `folder`. No content stands for no file.

    What another program has saved is copied to `NAME.kept-1` and so on before it is replaced, also by undo.
    """

    path: Path
    folder: Path
    steps: int

    @property
    def can_undo(self) -> bool:
        return bool(self._versions())

    def save(self, content: bytes) -> None:
        versions = self._versions()
        number = int(versions[-1].name) + 1 if versions else 0
        _write(self.folder / f"{number:08}", _read(self.path))
        self._replace(content)
        for version in self._versions()[: -self.steps]:
            version.unlink()

    def undo(self) -> None:
        if versions := self._versions():
            self._replace(versions[-1].read_bytes())
            versions[-1].unlink()

    def _versions(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 8))

    def _replace(self, content: bytes) -> None:
        present, checksum = _read(self.path), self.folder / "checksum"
        if present and hashlib.sha256(present).digest() != _read(checksum):
            copies = (self.path.with_name(f"{self.path.name}.kept-{number}") for number in count(1))
            _write(next(copy for copy in copies if not copy.exists()), present)
        if content:
            _write(self.path, content)
        else:
            self.path.unlink(missing_ok=True)
        _write(checksum, hashlib.sha256(content).digest())


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _write(path: Path, content: bytes) -> None:
    with whole(path) as draft:
        draft.write_bytes(content)

"""Results appear whole or not at all, and never in the place of another input's."""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from agriseg.errors import InputError


@contextmanager
def whole(destination: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """Yield a hidden path to make a file or folder at; it takes `destination`'s place on success.

    Of an old folder's other entries, those named in `outdated` go and the rest are kept.
    """
    destination = destination.resolve()
    with _scratch_near(destination) as scratch:
        draft = Path(scratch, destination.name)
        yield draft
        if destination.exists() and destination.is_dir() != draft.is_dir():
            kind = "folder" if destination.is_dir() else "file"
            raise InputError(f"{destination}: a {kind} of this name is in the way. Choose another -o.")
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.is_dir():
            _replace_folder(draft, destination, outdated)
        else:
            draft.replace(destination)


def require_writable(destination: Path) -> None:
    """Fail now, before long work whose result could not be kept."""
    _scratch_near(destination.resolve()).cleanup()


def _scratch_near(destination: Path) -> tempfile.TemporaryDirectory[str]:
    # Missing parents are made last, so that a failure leaves no empty folders.
    nearest = next(parent for parent in destination.parents if parent.exists())
    try:
        return tempfile.TemporaryDirectory(prefix=".unfinished-", dir=nearest)
    except OSError as error:
        raise InputError(
            f"{destination}: cannot write here ({error.strerror}). Choose another -o."
        ) from error


def _replace_folder(draft: Path, destination: Path, outdated: Collection[str]) -> None:
    # The old result waits outside the scratch folder, so that an interruption cannot delete it.
    shelf = Path(tempfile.mkdtemp(prefix=".replaced-", dir=destination.parent))
    old = destination.rename(shelf / destination.name)
    draft.rename(destination)
    for entry in old.iterdir():
        # Whatever the user keeps beside a result stays.
        if entry.name not in outdated and not (destination / entry.name).exists():
            entry.rename(destination / entry.name)
    shelf.rename(draft.parent / shelf.name)


def source_id(source: Path) -> str:
    """What a result records about its input: enough to recognise it, without giving away its path."""
    return hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:16]


def require_own_result(destination: Path, recorded_id: str | None, source: Path) -> None:
    """Refuse to replace an existing `destination` unless it records that it was made from `source`."""
    if recorded_id != source_id(source):
        raise InputError(
            f"{source}: {destination} exists and was not made from this file. "
            "Choose another -o, or delete it first."
        )

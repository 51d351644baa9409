"""Results appear whole or not at all, and never in the place of another input's."""

import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agriseg.errors import InputError
from agriseg.imagery.url import Location, Url

_SCRATCH = ".unfinished-"


@contextmanager
def whole(destination: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """Yield a hidden path to make a file or folder at; it takes `destination`'s place on success.

    Of an old folder's other entries, those named in `outdated` go and the rest are kept.
    """
    destination = destination.resolve()
    with scratch_near(destination) as scratch:
        draft = scratch / destination.name
        yield draft
        if destination.exists() and destination.is_dir() != draft.is_dir():
            kind = "folder" if destination.is_dir() else "file"
            raise InputError(f"{destination}: a {kind} of this name is in the way. Choose another -o.")
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.is_dir():
            _replace_contents(draft, destination, outdated)
        else:
            draft.replace(destination)


def require_writable(destination: Path) -> None:
    """Fail now, before long work whose result could not be kept."""
    with scratch_near(destination.resolve()):
        pass


def remove_unfinished(*destinations: Path) -> None:
    """Remove the drafts of these results that killed processes have left. Each folder is listed once."""
    resolved = [destination.resolve() for destination in destinations]
    prefixes = tuple(map(_scratch_prefix, resolved))
    for folder in {place for each in resolved for place in (each, *each.parents)}:
        with suppress(OSError):
            for scratch in list(folder.glob(f"{_SCRATCH}*")):
                if scratch.name.startswith(prefixes):
                    # Moved first, so that a process that still lives cannot finish with half a draft.
                    shutil.rmtree(scratch.rename(f"{scratch}-left"))


def _scratch_prefix(destination: Path) -> str:
    return f"{_SCRATCH}{source_id(destination)[:8]}-"


@contextmanager
def scratch_near(destination: Path) -> Iterator[Path]:
    """A hidden folder on the disk of the resolved path `destination`, which may be that disk's top."""
    # Missing parents are made last, so that a failure leaves no empty folders.
    places = (destination, *destination.parents) if destination.is_dir() else destination.parents
    nearest = next(place for place in places if place.exists())
    scratch = nearest / (_scratch_prefix(destination) + secrets.token_hex(4))
    try:
        scratch.mkdir()  # On Windows, files from one of tempfile's folders would stay their owner's alone.
    except OSError as error:
        raise InputError(
            f"{destination}: cannot write here ({error.strerror}). Choose another -o."
        ) from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _replace_contents(draft: Path, destination: Path, outdated: Collection[str]) -> None:
    """Only results move: the folder may be the user's own, and a shell or a GIS may be in it."""
    shelf = Path(tempfile.mkdtemp(dir=draft.parent))
    old = [
        entry for entry in destination.iterdir() if entry.name in outdated or (draft / entry.name).exists()
    ]
    # All the old files leave before a new one comes, so that two runs are never mixed.
    moves = [(entry, shelf) for entry in old] + [(entry, destination) for entry in draft.iterdir()]
    with ExitStack() as undo:
        for entry, folder in moves:
            moved = entry.rename(folder / entry.name)
            undo.callback(moved.rename, entry)
        undo.pop_all()


def source_id(source: Location) -> str:
    """What a result records about its input: enough to recognise it, without giving away its path."""
    known_by = source.identity if isinstance(source, Url) else source.resolve()
    return hashlib.sha256(os.fsencode(known_by)).hexdigest()[:16]


def require_own_result(destination: Path, recorded_id: str | None, source: Location) -> None:
    """Refuse to replace an existing `destination` unless it records that it was made from `source`."""
    if recorded_id != source_id(source):
        raise InputError(
            f"{source}: {destination} exists and was not made from this file. "
            "Choose another -o, or delete it first."
        )

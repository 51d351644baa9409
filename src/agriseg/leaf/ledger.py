"""Which photos are already measured, by a finished run or by one that was cut off."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from agriseg.errors import MALFORMED
from agriseg.leaf.results import MeasuredPhoto
from agriseg.leaf.traits import Leaf

LEDGER = ".fingerprints.jsonl"
"""The entries of the last finished run."""
DRAFTS = ".measuring"
"""Until a run finishes, each photo's entry, mask and preview wait here, named by its fingerprint."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A measured photo, the fingerprint of what it was made from, and the stamps of its mask and preview."""

    made_from: str
    photo: MeasuredPhoto
    stamps: tuple[str | None, ...]

    def _places(self, output: Path) -> Iterator[tuple[Path, Path]]:
        """The draft and the final place of its mask and its preview."""
        finals = output / self.photo.mask, output / self.photo.preview
        return zip(draft_pictures(output, self.made_from), finals, strict=True)

    def is_intact(self, output: Path) -> bool:
        return self.stamps == tuple(_stamp(draft) or _stamp(final) for draft, final in self._places(output))

    def move_into_place(self, output: Path) -> None:
        for draft, final in self._places(output):
            if draft.exists():
                final.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(final)


def draft_pictures(output: Path, made_from: str) -> tuple[Path, Path]:
    return output / DRAFTS / f"{made_from}.png", output / DRAFTS / f"{made_from}.jpg"


def enter(output: Path, made_from: str, photo: MeasuredPhoto) -> Entry:
    """Record a photo whose `draft_pictures` are written. A record that is cut short does not parse."""
    entry = Entry(made_from, photo, tuple(map(_stamp, draft_pictures(output, made_from))))
    (output / DRAFTS / f"{made_from}.json").write_text(_line(entry), encoding="utf-8")
    return entry


def write_ledger(path: Path, entries: Sequence[Entry]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(_line, entries))


def finished_entries(output: Path, wanted: set[str]) -> dict[str, Entry]:
    """The entries with these fingerprints whose pictures are still as they were written."""
    entries = {}
    for path in [output / LEDGER, *(output / DRAFTS).glob("*.json")]:
        with suppress(*MALFORMED), path.open("rb") as lines:
            for entry in (_entry(line, wanted) for line in lines):
                if entry and entry.is_intact(output):
                    entries[entry.made_from] = entry
    return entries


def _stamp(path: Path) -> str | None:
    """What changes when a file is written, but not when it is moved."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"


def _line(entry: Entry) -> str:
    photo = entry.photo
    # The folder may be passed on, so it does not say where the photos lie.
    plain = _fields(photo) | {"source": photo.photo, "taken": photo.taken and photo.taken.isoformat()}
    return json.dumps(_fields(entry) | {"photo": plain}, default=_fields) + "\n"


def _fields(record: Any) -> dict[str, object]:
    """`asdict` without its deep copy, which is slow for hundreds of leaves."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _entry(line: bytes, wanted: set[str]) -> Entry | None:
    content = json.loads(line)
    if content["made_from"] not in wanted:
        return None
    photo = content["photo"]
    typed = {
        "source": Path(photo["source"]),
        "taken": photo["taken"] and datetime.fromisoformat(photo["taken"]),
        "leaves": tuple(Leaf(**leaf | {"flags": tuple(leaf["flags"])}) for leaf in photo["leaves"]),
    }
    return Entry(content["made_from"], MeasuredPhoto(**photo | typed), tuple(content["stamps"]))

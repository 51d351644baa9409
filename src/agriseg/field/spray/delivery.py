"""Putting a prescription among the user's other files, which may be other fields' prescriptions."""

import hashlib
import json
import re
import shutil
import unicodedata
from contextlib import ExitStack
from pathlib import Path

from agriseg.errors import MALFORMED, InputError
from agriseg.field.spray.class_map import ClassMap
from agriseg.jobs.outputs import source_id, whole

MAX_NAME = 32
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def terminal_name(text: str) -> str:
    """A name that terminals can show and FAT can hold: short, and plain ASCII."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9-]+", "_", plain).strip("_-")[:MAX_NAME] or "field"
    return f"{name}_field" if _WINDOWS_DEVICE.fullmatch(name) else name


def field_id(class_map: ClassMap) -> str:
    """Tells fields apart even if one was mapped into the folder where another had been."""
    grid = class_map.grid
    place = (source_id(class_map.path), grid.transform[:6], grid.height, grid.width)
    return hashlib.sha256(repr(place).encode()).hexdigest()[:16]


def deliver(draft: Path, output: Path, record_name: str, field: str, facts: dict[str, object]) -> None:
    """Copy `draft`'s files into `output`, with a JSON record of `facts` and of the files' checksums.

    A file is replaced only if that record shows it to be this field's, and unchanged since: a terminal
    writes its logs into the task that it was given.
    """
    checksums = {
        file.relative_to(draft).as_posix(): _checksum(file) for file in draft.rglob("*") if file.is_file()
    }
    own = _own_files(output / record_name, field)
    for name in [*sorted(checksums), record_name]:
        for existing in _any_case(output, name):
            if not existing.is_file() or own.get(name) != _checksum(existing):
                other = "" if name.endswith((".XML", ".bin")) else " or --name"
                raise InputError(
                    f"{existing}: it belongs to another field, or has been changed since it was written. "
                    f"Choose another -o{other}, or move it away first."
                )
    record = facts | {"field_id": field, "sha256": checksums}
    (draft / record_name).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    # Every file is copied before any takes its place, so a full stick keeps the old prescription whole.
    with ExitStack() as stack:
        for name in [*checksums, record_name]:
            shutil.copyfile(draft / name, stack.enter_context(whole(output / name)))


def _own_files(record_path: Path, field: str) -> dict[str, str]:
    try:
        record = json.loads(record_path.read_bytes())
        if record["field_id"] == field:
            return {**record["sha256"], record_path.name: _checksum(record_path)}
    except MALFORMED:
        pass
    return {}


def _any_case(folder: Path, name: str) -> list[Path]:
    """The files that would be `name` on a USB stick, which knows no upper and lower case."""
    return list(folder.glob("".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in name)))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

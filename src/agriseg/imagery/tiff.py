"""Two things that GDAL does not tell about a TIFF: that its end is missing, and that it is stored turned."""

import struct
from pathlib import Path
from typing import BinaryIO

_ORIENTATION = 274
_MOST_DIRECTORIES = 64
_MOST_TAGS = 4096
_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}


def is_cut_short(path: Path) -> bool:
    """The mask's directory often comes last. Without it, GDAL reads the whole rectangle as imagery."""
    try:
        _directories(path)
    except EOFError:
        return True
    return False


def is_turned(path: Path) -> bool:
    return _directories(path)[0].get(_ORIENTATION) in range(2, 9)


def _directories(path: Path) -> list[dict[int, int]]:
    """The tags of each directory that hold one short number. Raises EOFError if any tag lies past the end."""
    size = path.stat().st_size
    with path.open("rb") as file:
        order = "<" if file.read(2) == b"II" else ">"
        is_big = _unpack(file, order + "H") == (43,)
        counter, pointer = ("Q", "Q") if is_big else ("H", "I")
        file.seek(8 if is_big else 4)
        directories: list[dict[int, int]] = []
        while (start := _unpack(file, order + pointer)[0]) and len(directories) < _MOST_DIRECTORIES:
            file.seek(min(start, size))
            directories.append({})
            for _ in range(min(_unpack(file, order + counter)[0], _MOST_TAGS)):
                tag, kind, count, place = _unpack(file, f"{order}HH{pointer}{pointer}")
                length, room = count * _TYPE_BYTES.get(kind, 1), 8 if is_big else 4
                if length > room and place + length > size:
                    raise EOFError
                if (kind, count) == (3, 1):
                    directories[-1][tag] = place & 0xFFFF if order == "<" else place >> (8 * room - 16)
    return directories


def _unpack(file: BinaryIO, layout: str) -> tuple[int, ...]:
    content = file.read(struct.calcsize(layout))
    if len(content) < struct.calcsize(layout):
        raise EOFError
    return struct.unpack(layout, content)

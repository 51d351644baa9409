"""The file in which a dataset lists its classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agriseg.datasets.layout import File, part_named, words
from agriseg.datasets.names import SUMMARY, is_number, read_text
from agriseg.errors import MALFORMED, InputError

type Row = list[str]

NAME_FILES = (
    "labelmap.txt",
    "class_dict.csv",
    "_classes.csv",
    "classes.csv",
    "classes.txt",
    "class_names.txt",
    "label_names.txt",
    "labels.txt",
    "obj.names",
    "data.yaml",
    "data.yml",
    "dataset.yaml",
)
"""In order of preference."""
_HEADER = re.compile(r"((class|label|category)[ _]?)?names?|class(es)?|labels?|category|categories", re.I)
_CELL = re.compile(r'\s*"[^"]*"|[^,;:=\t]+')
_ODD_NUMBER = re.compile(r"[-+]?\d[\d.]*(e[-+]\d+)?", re.I)
_CHANNELS = {"r": 1, "red": 1, "g": 2, "green": 2, "b": 3, "blue": 3}
_HOW_TO_WRITE = "Write one class a line, each once, as `weed`, `2,weed` or `weed:255,0,0`."


@dataclass(frozen=True)
class KeptNames:
    """The names in a dataset's own list, by label value and by colour (0xRRGGBB)."""

    path: Path
    by_value: dict[int, str] = field(default_factory=dict)
    by_colour: dict[int, str] = field(default_factory=dict)


def find_names(root: Path, files: Sequence[File]) -> KeptNames | None:
    """Read the dataset's list of classes. That of a `train` or `test` folder may lie beside the folder."""
    paths = [file.path for file in files if file.path.name.lower() in NAME_FILES]
    if not paths and part_named(words(root.resolve().name)):
        paths = [path for name in NAME_FILES if (path := root.resolve().parent / name).is_file()]
    if not paths:
        return None
    path = min(paths, key=lambda path: (len(path.parts), NAME_FILES.index(path.name.lower())))
    return _from_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else _from_lines(path)


def _from_yaml(path: Path) -> KeptNames | None:
    import yaml

    try:
        # As plain text, so that a class called "no" keeps its name.
        names = yaml.load(read_text(path), yaml.BaseLoader).get("names")
        if not names:
            return None
        listed = enumerate(names) if isinstance(names, list) else names.items()
        return KeptNames(path, dict(sorted((int(value), name.strip()) for value, name in listed if name)))
    except (yaml.YAMLError, *MALFORMED) as error:
        raise InputError(
            f"{path}: its class names cannot be read. Write them as `names: [crop, weed]`."
        ) from error


def _from_lines(path: Path) -> KeptNames | None:
    """One class a line: a name, alone or with a value, a colour or both, in any of the usual spellings."""
    rows = _class_rows(read_text(path))
    names: dict[int, str] = {}
    colours = {}
    for position, row in enumerate(rows):
        numbers, texts = _numbers(row), _texts(row)
        value = numbers[0] if len(numbers) in (1, 4) else position
        is_named = texts and not _ODD_NUMBER.fullmatch(texts[0])
        if not is_named or len(numbers) not in (0, 1, 3, 4) or value in names:
            raise InputError(f"{path}: cannot read the line '{', '.join(row)}'. {_HOW_TO_WRITE}")
        names[value] = texts[0]
        if len(numbers) > 1:
            red, green, blue = numbers[-3:]
            colours[value] = red << 16 | green << 8 | blue
    _require_whole_names(path, rows)
    by_colour = {colours[value]: names[value] for value in sorted(colours)}
    return KeptNames(path, dict(sorted(names.items())), by_colour) if rows else None


def _require_whole_names(path: Path, rows: Sequence[Row]) -> None:
    """`Tomato: blight` and `Tomato: mould` must not both become the class Tomato."""
    first_with: dict[str, Row] = {}
    for texts in map(_texts, rows):
        if (first := first_with.setdefault(texts[0].casefold(), texts))[1:] != texts[1:]:
            raise InputError(
                f"{path}: '{' '.join(first)}' and '{' '.join(texts)}' would both be the class {texts[0]}. "
                'Put each whole name in "quotes", or give each class a name of its own.'
            )


def _class_rows(text: str) -> list[Row]:
    """The rows that name a class, without titles, headers and totals."""
    rows = [row for row in map(_cells, text.splitlines()) if row and not SUMMARY.fullmatch(row[0])]
    if any(map(_numbers, rows)):
        rows = _in_usual_order(rows)
    elif headers := [place for place, row in enumerate(rows) if _HEADER.fullmatch(row[0])]:
        rows = rows[headers[0] + 1 :]
    if rows[:1] == [["__ignore__"]]:  # LabelMe's list starts with a line for its value -1.
        rows = rows[1:]
    is_one_line_of_names = len(rows) == 1 and not _numbers(rows[0])
    return [[name] for name in rows[0]] if is_one_line_of_names else rows


def _in_usual_order(rows: Sequence[Row]) -> list[Row]:
    """The rows that hold numbers, with red, green and blue last if a header names those columns."""
    header = next((row for row in reversed(rows) if not _numbers(row) and len(row) > 3), [])
    places = [_CHANNELS.get(title.casefold(), 0) for title in header]
    order = sorted(range(len(header)), key=places.__getitem__)
    return [[row[n] for n in order] if len(row) == len(order) else row for row in rows if _numbers(row)]


def _cells(line: str) -> Row:
    if line.lstrip().startswith("#"):
        return []
    line = re.sub(r"#([0-9a-fA-F]{6})\b", lambda code: ",{},{},{}".format(*bytes.fromhex(code[1])), line)
    line = re.sub(r"(?<![\w.])(\d+)\.0+\b", r"\1", line)  # A spreadsheet's 2.0
    line = re.sub(r"^\s*(\d+)\.? +(?=[\w\"])", r"\1,", line)  # `2 weed` and `2. weed`
    line = re.sub(
        r"[\"(\[]+\s*(\d+\s*,\s*\d+\s*,\s*\d+)\s*[\")\]]+", r",\1,", line
    )  # "255,0,0" and (255,0,0)
    cells = (cell.strip().strip('"').strip() for cell in _CELL.findall(line))
    return [cell for cell in cells if cell]


def _numbers(row: Row) -> list[int]:
    return [int(cell) for cell in row if is_number(cell)]


def _texts(row: Row) -> Row:
    return [cell for cell in row if not is_number(cell)]

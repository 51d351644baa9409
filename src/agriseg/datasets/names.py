"""Class names: those that a dataset keeps, and how they meet those that the caller gives."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agriseg.datasets.layout import File, part_named, some_of, words
from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.pixels import NODATA

BACKGROUND = "background"
UNOUTLINED = "(only a box)"
"""The label of an object that has only a box: it is neither background nor a shape to learn."""
_BACKGROUND_NAMES = {"background", "_background_", "__background__", "bg"}
_GROUND_NAMES = _BACKGROUND_NAMES | {"soil", "dirt", "ground", "other", "none", "class_0"}
_IGNORE_NAMES = {UNOUTLINED, "__ignore__", "_ignore_", "ignore", "void", "unlabelled", "unlabeled", "nodata"}
_HEADER = re.compile(r"((class|label|category)[ _]?)?names?|class(es)?|labels?|category|categories", re.I)
_MOST_DIGITS = 10
_CHANNELS = {"r": 1, "red": 1, "g": 2, "green": 2, "b": 3, "blue": 3}
SUMMARY = re.compile(r"((grand |sub)?total|sum|mean|average):?", re.I)
"""What a spreadsheet's rows of totals are called."""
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


@dataclass(frozen=True)
class KeptNames:
    """The names in a dataset's own list, by label value and by colour (0xRRGGBB)."""

    path: Path
    by_value: dict[int, str] = field(default_factory=dict)
    by_colour: dict[int, str] = field(default_factory=dict)


def is_ignored(name: str) -> bool:
    return name.casefold() in _IGNORE_NAMES


def is_background(name: str) -> bool:
    return name.casefold() in _BACKGROUND_NAMES


def is_ground(name: str) -> bool:
    """Whether a class of this name can stand for everything that has no outline."""
    return name.casefold() in _GROUND_NAMES


def is_number(text: str) -> bool:
    """Whether a text can be a label's value."""
    return text.isdecimal() and len(text) <= _MOST_DIGITS


def unnumbered(name: str) -> str:
    """Tools without objects have users call their leaves leaf1, leaf2 and so on."""
    return re.sub(r"(?i)(?<=^leaf)[-_ ]?\d+$", "", name)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it again as UTF-8.") from error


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
        listed = names.items() if isinstance(names, dict) else enumerate(names.copy())
        return KeptNames(path, dict(sorted((int(value), name.strip()) for value, name in listed if name)))
    except (yaml.YAMLError, *MALFORMED) as error:
        raise InputError(
            f"{path}: its class names cannot be read. Write them as `names: [crop, weed]`."
        ) from error


def _from_lines(path: Path) -> KeptNames | None:
    """One class a line: a name, alone or with a value, a colour or both, in any of the usual spellings."""
    rows = [row for line in read_text(path).splitlines() if (row := _cells(line))]
    rows = [row for row in rows if not SUMMARY.fullmatch(row[0])]
    if any(_numbers(row) for row in rows):
        rows = _in_usual_order(rows)
    elif headers := [place for place, row in enumerate(rows) if _HEADER.fullmatch(row[0])]:
        rows = rows[headers[0] + 1 :]
    # LabelMe's list starts with a line for its value -1.
    rows = rows[1:] if rows and rows[0] == ["__ignore__"] else rows
    if len(rows) == 1 and not _numbers(rows[0]):
        rows = [[name] for name in rows[0]]
    names: dict[int, str] = {}
    colours = {}
    for position, row in enumerate(rows):
        numbers, name = _numbers(row), next((cell for cell in row if not is_number(cell)), None)
        value = numbers[0] if len(numbers) in (1, 4) else position
        if name is None or len(numbers) not in (0, 1, 3, 4) or value in names:
            raise InputError(
                f"{path}: cannot read the line '{', '.join(row)}'. "
                "Write one class a line, each once, as `weed`, `2,weed` or `weed:255,0,0`."
            )
        names[value] = name
        if len(numbers) > 1:
            red, green, blue = numbers[-3:]
            colours[value] = red << 16 | green << 8 | blue
    by_colour = {colours[value]: names[value] for value in sorted(colours)}
    return KeptNames(path, dict(sorted(names.items())), by_colour) if rows else None


def _in_usual_order(rows: Sequence[list[str]]) -> list[list[str]]:
    """The rows that hold numbers, with red, green and blue last if a header names those columns."""
    header = next((row for row in reversed(rows) if not _numbers(row) and len(row) > 3), [])
    places = [_CHANNELS.get(title.casefold(), 0) for title in header]
    order = sorted(range(len(header)), key=places.__getitem__)
    return [[row[n] for n in order] if len(row) == len(order) else row for row in rows if _numbers(row)]


def _cells(line: str) -> list[str]:
    if line.lstrip().startswith("#"):
        return []
    line = re.sub(
        r"#([0-9a-fA-F]{6})\b", lambda code: str(tuple(bytes.fromhex(code[1]))).replace("(", ","), line
    )
    line = re.sub(r"(?<![\w.])(\d+)\.0+\b", r"\1", line)
    line = re.sub(r"^\s*(\d+)\.? +(?=\w)", r"\1,", line)
    return [cell for part in re.split(r"[,;:=\t]", line) if (cell := part.strip().strip('"()').strip())]


def _numbers(row: Sequence[str]) -> list[int]:
    return [int(cell) for cell in row if is_number(cell)]


def unnamed(count: int) -> tuple[str, ...]:
    return tuple(f"class_{id_}" for id_ in range(count))


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names that are classes, each once whatever its case, in order."""
    first: dict[str, str] = {}
    for name in names:
        if not is_ignored(name):
            first.setdefault(name.casefold(), BACKGROUND if is_background(name) else name)
    return tuple(first.values())


def class_id(name: str, classes: Sequence[str], source: Path, used: Collection[str] = ()) -> int:
    """The id of a label's name. The background is class 0 unless one of the `used` names has that place."""
    folded = [known.casefold() for known in classes]
    if name.casefold() in folded:
        return folded.index(name.casefold())
    if is_ignored(name):
        return NODATA
    if is_background(name) and folded[0] not in {other.casefold() for other in used}:
        return 0
    raise InputError(
        f"{source}: the label '{name}' is not among the classes ({some_of(classes)}). "
        "Correct the label, or name it in --classes."
    )

"""Class names: which have a meaning, and how those in labels meet those that the caller gives."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from agriseg.datasets.layout import some_of
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA

BACKGROUND = "background"
UNOUTLINED = "(only a box)"
"""The label of an object that has only a box: it is neither background nor a shape to learn."""
_BACKGROUND_NAMES = {"background", "_background_", "__background__", "bg"}
_GROUND_NAMES = _BACKGROUND_NAMES | {"soil", "dirt", "ground", "other", "none", "class_0"}
_IGNORE_NAMES = {UNOUTLINED, "__ignore__", "_ignore_", "ignore", "void", "unlabelled", "unlabeled", "nodata"}
_MOST_DIGITS = 10
SUMMARY = re.compile(r"((grand |sub)?total|sum|mean|average):?", re.I)
"""What a spreadsheet's rows of totals are called."""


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


def unnamed(count: int) -> tuple[str, ...]:
    return tuple(f"class_{id_}" for id_ in range(count))


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names that are classes, each once whatever its case, in order."""
    first: dict[str, str] = {}
    for name in names:
        if not is_ignored(name):
            first.setdefault(name.casefold(), BACKGROUND if is_background(name) else name)
    return tuple(first.values())


def require_usable_names(classes: Sequence[str] | None) -> None:
    if classes is None:
        return
    if isinstance(classes, str):
        raise InputError(f"classes={classes!r} is one text. Pass a list, such as ['soil', 'crop', 'weed'].")
    if not all(classes) or len({name.casefold() for name in classes}) < len(classes) or len(classes) > NODATA:
        raise InputError(
            f"--classes {','.join(classes)}: give each class a name of its own ({NODATA} at most)."
        )


def within_limit(classes: tuple[str, ...], source: Path) -> tuple[str, ...]:
    if len(classes) > NODATA:
        raise InputError(f"{source}: it has {len(classes)} classes; the limit is {NODATA}. Merge some.")
    return classes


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

"""What the codes in a set of masks mean. It is decided once for the set, never mask by mask."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from agriseg.datasets.layout import some_of
from agriseg.datasets.mask_files import GREY, UNLABELLED, MaskFile
from agriseg.datasets.names import BACKGROUND, KeptNames, class_id, distinct, unnamed
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA

Census: TypeAlias = Mapping[MaskFile, Counter[int]]
"""The pixels of each code in each mask."""
KeyOf: TypeAlias = Callable[[MaskFile, int], int]
"""Turns one mask's code into the value or colour that means the same in every mask."""

_VOC_VOID = 0xE0E0C0
_MOST_COLOURS = 64
_GREY_STEP = 30
"""Values this far apart were chosen to be seen, and are not ids."""
_HOW_TO_NAME = "Add a labelmap.txt with one line per class, such as `weed:255,0,0`"


@dataclass(frozen=True)
class Legend:
    """`ids` gives the class of each value or colour. Without it, every one but 0 is a leaf of its own."""

    classes: tuple[str, ...]
    format: str
    key_of: KeyOf
    is_colour: bool
    ids: Mapping[int, int] | None = None
    ignores_255: bool = False
    note: str = ""

    def class_of(self, mask: MaskFile, code: int) -> int:
        if code == UNLABELLED:
            return NODATA
        key = self.key_of(mask, code)
        if self.ids is None:
            return NODATA if key == NODATA and self.ignores_255 else self._leaf if key else 0
        if key in self.ids:
            return self.ids[key]
        what = f"colour {spell(key)}" if self.is_colour else f"value {key}"
        raise InputError(
            f"{mask.path}: the {what} is not one of the classes ({some_of(self.classes)}). "
            "Correct the mask, name every class (--classes, classes.txt or labelmap.txt), "
            "or pass --instances if each leaf has its own."
        )

    @property
    def _leaf(self) -> int:
        return self.classes.index("leaf") if "leaf" in self.classes else 1


def spell(colour: int) -> str:
    return ",".join(map(str, colour.to_bytes(3)))


def read_legend(
    census: Census, kept: KeptNames | None, given: Sequence[str] | None, instances: bool
) -> Legend:
    is_colour, key_of = _keys(census, kept)
    pixels: Counter[int] = Counter()
    for mask, counts in census.items():
        for code, count in counts.items():
            if code != UNLABELLED:
                pixels[key_of(mask, code)] += count
    if not is_colour and _is_black_and_white(pixels):
        return _two_tone(key_of, kept, given, instances)
    names = given or (kept and distinct(kept.by_value.values())) or ()
    holds_classes = len(names) > 2 and not is_colour and all(k < len(names) or k == NODATA for k in pixels)
    if instances and not holds_classes:
        classes = tuple(given or (BACKGROUND, "leaf"))
        void = NODATA in pixels and NODATA - 1 not in pixels and not is_colour
        return Legend(classes, "masks of one id or colour per leaf", key_of, is_colour, ignores_255=void)
    first_in = {key_of(mask, code): mask for mask in reversed(list(census)) for code in census[mask]}
    if is_colour:
        return _colours({key: first_in[key] for key in pixels}, key_of, kept, given)
    return _values({key: first_in[key] for key in pixels}, key_of, kept, given)


def _keys(census: Census, kept: KeptNames | None) -> tuple[bool, KeyOf]:
    """Whether the masks speak in colours or in values, and how to get at them."""
    used = [(mask, code) for mask, counts in census.items() for code in counts if code != UNLABELLED]
    colours = {mask.colour_of(code) for mask, code in used}
    entries = {(code, mask.colour_of(code)) for mask, code in used if mask.kind == "palette"}
    # PNG optimisers give each file a palette of its own, in which only the colours keep their meaning.
    has_one_palette = len(entries) == len(dict(entries))
    if kept and kept.by_colour and colours - {_VOC_VOID} <= kept.by_colour.keys():
        return True, MaskFile.colour_of
    if has_one_palette and all(mask.kind != "colour" for mask in census) and colours != {0, 0xFFFFFF}:
        return False, lambda mask, code: code
    if all(colour % GREY == 0 for colour in colours):
        return False, lambda mask, code: mask.colour_of(code) // GREY
    return True, MaskFile.colour_of


def _is_black_and_white(pixels: Counter[int]) -> bool:
    """0/255 masks, also after resizing has left greys along their edges."""
    if max(pixels, default=0) != 255:
        return False
    greys = sum(count for level, count in pixels.items() if 0 < level < 255)
    is_smoothed = sum(128 < level < 255 for level in pixels) >= 3 and greys < (pixels[0] + pixels[255]) / 5
    return not greys or (is_smoothed and all(pixels[level] < pixels[255] / 2 for level in range(1, 255)))


def _two_tone(key_of: KeyOf, kept: KeptNames | None, given: Sequence[str] | None, instances: bool) -> Legend:
    def black_or_white(mask: MaskFile, code: int) -> int:
        return int(key_of(mask, code) > 127)

    if kept:
        own = list(kept.by_value.values())
        names = [BACKGROUND, *own] if len(own) == 1 else [own[0], kept.by_value.get(255, own[1])]
        classes = tuple(given or distinct(names))
        ids = {key: class_id(name, classes, kept.path, names) for key, name in enumerate(names)}
        return Legend(classes, "0/255 masks", black_or_white, False, ids)
    classes = tuple(given or ((BACKGROUND, "leaf") if instances else unnamed(2)))
    return Legend(classes, "0/255 masks", black_or_white, False, None if instances else {0: 0, 1: 1})


def _values(
    used: Mapping[int, MaskFile], key_of: KeyOf, kept: KeptNames | None, given: Sequence[str] | None
) -> Legend:
    format_ = "palette masks" if any(mask.kind == "palette" for mask in used.values()) else "index masks"
    if kept:
        names = {0: BACKGROUND, **kept.by_value} if 0 in used else kept.by_value
        classes, ids = _by_name(names, used, given)
        return Legend(classes, format_, key_of, False, {NODATA: NODATA, **ids})
    levels = sorted(used)
    if given and len(given) == len(levels) > 1 and np.diff(levels).min() >= _GREY_STEP:
        note = f"The grey levels {some_of(levels)} are read in order as {some_of(given)}."
        return Legend(
            tuple(given), "grey masks", key_of, False, {v: i for i, v in enumerate(levels)}, note=note
        )
    values = sorted(used.keys() - {NODATA})
    highest = max(values, default=0)
    if not given and (highest > NODATA or (highest >= 32 and len(values) < highest / 4)):
        raise InputError(
            f"{used[highest].path}: the value {highest} does not look like a class id (the masks hold "
            f"{some_of(values)}). Correct the mask, or add a classes.txt with lines such as `{highest},weed`."
        )
    classes = tuple(given or unnamed(highest + 1))
    return Legend(classes, format_, key_of, False, {id_: id_ for id_ in (*range(len(classes)), NODATA)})


def _colours(
    used: Mapping[int, MaskFile], key_of: KeyOf, kept: KeptNames | None, given: Sequence[str] | None
) -> Legend:
    if kept and kept.by_colour:
        classes, ids = _by_name(kept.by_colour, used, given)
        return Legend(classes, "colour masks", key_of, True, {_VOC_VOID: NODATA, **ids})
    names = (kept and list(kept.by_value.values())) or given
    voc = {_voc_colour(index): index for index in (*range(len(names or ()) or 21), NODATA)}
    if used.keys() <= voc.keys():
        ids = voc
    elif len(used) <= _MOST_COLOURS and (not names or len(names) == len(used)):
        ids = {colour: index for index, colour in enumerate(sorted(used))}
    else:
        expected = f"there are {len(names)} classes" if names else "each class needs one"
        raise InputError(
            f"{used[list(used)[-1]].path}: the masks hold {len(used)} colours "
            f"({some_of(f'({spell(colour)})' for colour in used)}), but {expected}. "
            f"{_HOW_TO_NAME}, or pass --instances if each leaf has its own colour."
        )
    names = names or unnamed(max(ids[colour] % NODATA for colour in used) + 1)
    by_colour = {colour: names[index] for colour, index in ids.items() if index < len(names)}
    classes, ids = _by_name(by_colour, used, given)
    read_as = "; ".join(f"{spell(colour)} as {name}" for colour, name in by_colour.items())
    note = f"Colours are read in order: {read_as}. If that is wrong: {_HOW_TO_NAME.lower()}."
    return Legend(classes, "colour masks", key_of, True, {_VOC_VOID: NODATA, **ids}, note=note)


def _by_name(
    names: Mapping[int, str], used: Mapping[int, MaskFile], given: Sequence[str] | None
) -> tuple[tuple[str, ...], dict[int, int]]:
    """The classes and each key's id. A listed name that no mask uses need not be among `given`."""
    classes = tuple(given or distinct(names.values()))
    known = {name.casefold() for name in classes}
    return classes, {
        key: class_id(name, classes, used[key].path if key in used else Path(), names.values())
        for key, name in names.items()
        if key in used or name.casefold() in known
    }


def _voc_colour(index: int) -> int:
    """Pascal VOC's colour map, which LabelMe uses too: an index's bits are dealt to red, green and blue."""
    bits = np.array([index >> place & 1 for place in range(9)]).reshape(3, 3)
    return int.from_bytes(bytes((np.array([128, 64, 32]) @ bits).tolist()))

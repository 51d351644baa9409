"""What the codes in a set of masks mean. It is decided once for the set, never mask by mask."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from agriseg.datasets.class_lists import KeptNames
from agriseg.datasets.images import spread
from agriseg.datasets.layout import some_of
from agriseg.datasets.mask_files import GREY, UNLABELLED, WHITE, MaskFile
from agriseg.datasets.names import BACKGROUND, class_id, distinct, unnamed, unnumbered
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA

type Census = Mapping[MaskFile, Counter[int]]
"""The pixels of each code in each mask."""
type KeyOf = Callable[[MaskFile, int], int]
"""Turns one mask's code into the value or colour that means the same in every mask."""

_VOC_VOID = 0xE0E0C0
_VOC_CLASSES = 21
_MOST_COLOURS = 64
_GREY_STEP = 30
"""Values this far apart were chosen to be seen, and are not ids."""
_HOW_TO_NAME = "Add a labelmap.txt with one line per class, such as `weed:255,0,0`"


@dataclass(frozen=True)
class Legend:
    """`ids` gives the class of each value or colour, and `others` that of the rest, if they are allowed."""

    classes: tuple[str, ...]
    format: str
    key_of: KeyOf
    is_colour: bool
    ids: Mapping[int, int]
    others: int | None = None
    has_objects: bool = False
    """Each of the other values or colours is a leaf of its own."""
    note: str = ""

    def class_of(self, mask: MaskFile, code: int) -> int:
        if code == UNLABELLED:
            return NODATA
        key = self.key_of(mask, code)
        if (id_ := self.ids.get(key, self.others)) is not None:
            return id_
        what = f"colour {spell(key)}" if self.is_colour else f"value {key}"
        raise InputError(
            f"{mask.path}: the {what} is not one of the classes ({some_of(self.classes)}). "
            "Correct the mask, name every class (--classes, classes.txt or labelmap.txt), "
            "or pass --instances if each leaf has its own."
        )


def spell(colour: int) -> str:
    return ",".join(map(str, colour.to_bytes(3)))


def read_legend(
    census: Census, kept: KeptNames | None, given: Sequence[str] | None, instances: bool
) -> Legend:
    is_colour, key_of = _keys(census, kept)
    pixels: Counter[int] = Counter()
    used: dict[int, MaskFile] = {}  # Each value or colour, with a mask that holds it.
    for mask, counts in census.items():
        for code in counts.keys() - {UNLABELLED}:
            key = key_of(mask, code)
            pixels[key] += counts[code]
            if code >= 0:
                used.setdefault(key, mask)
    if not is_colour and _is_black_and_white(pixels):
        return _two_tone(used[255], key_of, kept, given, instances)
    if instances and used:
        names = (kept and distinct(kept.by_value.values())) or given or ()
        keys = used.keys() - {_VOC_VOID if is_colour else NODATA}
        is_spotted = len(keys) == 3 and _marks_spots(census, key_of, keys - {_ground(used, is_colour)})
        if not _are_classes(keys, is_colour, names, is_spotted):
            return _leaves(used, key_of, is_colour, given, has_objects=len(keys) > 2 and not is_spotted)
    return (_colours if is_colour else _values)(used, key_of, kept, given)


def _are_classes(keys: set[int], is_colour: bool, names: Sequence[str], is_spotted: bool) -> bool:
    """Whether masks that are read for single leaves still hold classes: crop and weed, or leaf and lesion."""
    all_have_names = len(keys) <= len(names) if is_colour else max(keys, default=0) < len(names)
    kinds = {unnumbered(name) for name in names if is_spotted or name != "lesion"}
    return all_have_names and len(kinds) >= 3


def _keys(census: Census, kept: KeptNames | None) -> tuple[bool, KeyOf]:
    """Whether the masks speak in colours or in values, and how to get at them."""
    used = [(mask, code) for mask, counts in census.items() for code in counts if code != UNLABELLED]
    colours = {mask.colour_of(code) for mask, code in used}
    entries = {(code, mask.colour_of(code)) for mask, code in used if mask.kind == "palette"}
    # PNG optimisers give each file a palette of its own, in which only the colours keep their meaning.
    has_one_palette = len(entries) == len(dict(entries))
    if kept and kept.by_colour and colours - {_VOC_VOID} <= kept.by_colour.keys():
        return True, MaskFile.colour_of
    if has_one_palette and all(mask.kind != "colour" for mask in census) and colours != {0, WHITE}:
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


def _two_tone(
    example: MaskFile, key_of: KeyOf, kept: KeptNames | None, given: Sequence[str] | None, instances: bool
) -> Legend:
    def black_or_white(mask: MaskFile, code: int) -> int:
        return int(key_of(mask, code) > 127)

    if not kept:
        classes = tuple(given or ((BACKGROUND, "leaf") if instances else unnamed(2)))
        return Legend(classes, "0/255 masks", black_or_white, False, {0: 0, 1: _foreground(classes, example)})
    own = list(kept.by_value.values())
    own = [BACKGROUND, *own] if len(own) == 1 else own
    white = kept.by_value.get(255) or kept.by_colour.get(WHITE) or own[_foreground(own, example)]
    names = [own[0], white]
    classes = tuple(given or distinct(names))
    ids = {key: class_id(name, classes, kept.path, names) for key, name in enumerate(names)}
    return Legend(classes, "0/255 masks", black_or_white, False, ids)


def _foreground(classes: Sequence[str], example: MaskFile) -> int:
    """The class of whatever is marked in masks that do not tell classes apart."""
    ids = [id_ for id_, name in enumerate(classes) if id_ and (name != "lesion" or len(classes) == 2)]
    if len(ids) != 1:
        raise InputError(
            f"{example.path}: the masks mark one class on its ground, and do not say which of "
            f"{some_of(classes)}. Name just these two, as in --classes soil,weed."
        )
    return ids[0]


def _ground(used: Mapping[int, MaskFile], is_colour: bool) -> int:
    if not is_colour or 0 in used:
        return 0
    if WHITE in used:
        return WHITE
    raise InputError(
        f"{next(iter(used.values())).path}: the masks have neither black nor white, so nothing says which "
        f"colour is the ground. {_HOW_TO_NAME}, or make the ground black."
    )


def _leaves(
    used: Mapping[int, MaskFile],
    key_of: KeyOf,
    is_colour: bool,
    given: Sequence[str] | None,
    has_objects: bool,
) -> Legend:
    classes = tuple(given or (BACKGROUND, "leaf"))
    ids = {_ground(used, is_colour): 0}
    if is_colour or NODATA - 1 not in used:
        ids[_VOC_VOID if is_colour else NODATA] = NODATA
    format_ = "masks of one id or colour per leaf" if has_objects else "masks of leaves"
    leaf = _foreground(classes, next(iter(used.values())))
    return Legend(classes, format_, key_of, is_colour, ids, leaf, has_objects)


def _marks_spots(census: Census, key_of: KeyOf, keys: set[int]) -> bool:
    """Whether two values or colours show a leaf and its lesions, rather than two leaves."""
    marks = {
        mask: [code for code, _ in counts.most_common() if code >= 0 and key_of(mask, code) in keys]
        for mask, counts in census.items()
    }
    rims, enclosed = 0, 0
    for mask in spread([mask for mask, codes in marks.items() if len(codes) == 2], 20):
        large, small = marks[mask]
        codes = mask.read_whole()
        rim = (cv2.dilate((codes == small).view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & (codes != small)
        rims, enclosed = rims + int(rim.sum()), enclosed + int((codes[rim] == large).sum())
    return enclosed > rims / 2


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
    ids = _number_colours(used, names)
    names = names or unnamed(max((ids[colour] for colour in used if ids[colour] != NODATA), default=0) + 1)
    by_colour = {colour: names[index] for colour, index in ids.items() if index < len(names)}
    classes, ids = _by_name(by_colour, used, given)
    read_as = "; ".join(f"{spell(colour)} as {name}" for colour, name in by_colour.items() if colour in used)
    note = f"Colours are read in order: {read_as}. If that is wrong: {_HOW_TO_NAME.lower()}."
    return Legend(classes, "colour masks", key_of, True, {_VOC_VOID: NODATA, **ids}, note=note)


def _number_colours(used: Mapping[int, MaskFile], names: Sequence[str] | None) -> dict[int, int]:
    """VOC's colours keep VOC's ids. Others are numbered in order, from the ground's."""
    voc = {_voc_colour(index): index for index in (*range(len(names) if names else _VOC_CLASSES), NODATA)}
    if used.keys() <= voc.keys():
        return voc
    if len(used) > _MOST_COLOURS or (names and len(names) != len(used)):
        expected = f"there are {len(names)} classes" if names else "each class needs one"
        raise InputError(
            f"{used[list(used)[-1]].path}: the masks hold {len(used)} colours "
            f"({some_of(f'({spell(colour)})' for colour in used)}), but {expected}. "
            f"{_HOW_TO_NAME}, or pass --instances if each leaf has its own colour."
        )
    # Colours with no ground among them can be numbered, but not matched to names.
    are_named = names and tuple(names) != unnamed(len(names))
    first = _ground(used, True) if are_named or used.keys() & {0, WHITE} else None
    return {colour: index for index, colour in enumerate(sorted(used, key=lambda c: (c != first, c)))}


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

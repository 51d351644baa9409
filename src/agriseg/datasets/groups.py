"""Which samples show the same thing, and so must stay on one side of a split."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from itertools import product
from pathlib import PurePosixPath

import cv2
import numpy as np
from numpy.typing import NDArray

type Fingerprint = NDArray[np.float32]

FINGERPRINT_SIDE = 32
_EXACT, _ALIKE, _SAME_LABELS = 0.99995, 0.95, 0.97
"""Correlations between fingerprints."""

_SUBJECT = re.compile(r"(?<![a-z])(plant|pot|tray|rosette|plot)[-_ ]?0*(\d+)")
TILE_OF_FIELD = re.compile(r"_\d+-\d+-\d+-\d+$")
_COPY = re.compile(
    r"(_(jpe?g|png|tiff?|bmp|webp))?\.rf\..*$"
    r"|([-_ ]+([hv]?flip(ped)?_?(lr|tb|ud|h|v)?|mirror(ed)?"
    r"|rot(ated?)?_?\d*|\d+deg|aug(mented)?_?\d*|copy))+$"
)


def group_by_name(name: str) -> str:
    """The plant or pot that a file's path names, or else the original that its name says it is a copy of."""
    path = PurePosixPath(name.casefold())
    if subjects := _SUBJECT.findall(str(path)):
        return "_".join(kind + number for kind, number in dict.fromkeys(subjects))
    return str(path.parent / _COPY.sub("", TILE_OF_FIELD.sub("", path.stem)))


def fingerprint(grey: NDArray[np.float32]) -> Fingerprint:
    """A picture's detail at a small size, of length 1, so that brightness and compression do not matter."""
    small = cv2.resize(grey, (FINGERPRINT_SIDE, FINGERPRINT_SIDE), interpolation=cv2.INTER_AREA)
    detail = small - cv2.blur(small, (3, 3))
    length = float(np.linalg.norm(detail))
    is_plain = length <= 1e-3 * float(np.linalg.norm(small))
    return np.asarray(detail * (0 if is_plain else 1 / length), np.float32)


def find_copies(
    pictures: Sequence[Fingerprint], labels: Callable[[int], Fingerprint]
) -> list[tuple[int, int]]:
    """The pairs of pictures that are the same, also if one was flipped or turned.

    Different seedlings on one photo stand look almost the same too, so their labels must agree as well.
    """
    if len(pictures) < 2:
        return []
    stack, labels = np.stack(pictures), cache(labels)
    is_copy = np.zeros((len(stack), len(stack)), bool)
    for flip, turns in product((1, -1), range(4)):
        likeness = _correlations(stack, flip, turns)
        is_copy |= likeness > _EXACT
        is_doubtful = np.triu(likeness > _ALIKE, 1) & ~is_copy
        doubted = np.flatnonzero(is_doubtful.any(axis=0) | is_doubtful.any(axis=1)).tolist()
        if doubted:
            among = np.ix_(doubted, doubted)
            agreement = _correlations(np.stack([labels(index) for index in doubted]), flip, turns)
            is_copy[among] |= is_doubtful[among] & (agreement > _SAME_LABELS)
    return [(first, second) for first, second in np.argwhere(np.triu(is_copy, 1)).tolist()]


def _correlations(stack: Fingerprint, flip: int, turns: int) -> NDArray[np.float32]:
    """Of each fingerprint (rows) with each one flipped and turned (columns)."""
    flat = stack.reshape(len(stack), -1)
    return flat @ np.rot90(stack[:, ::flip], turns, (1, 2)).reshape(flat.shape).T


def merge(keys: Iterable[Iterable[Hashable]]) -> list[int]:
    """Number items so that any two which share a key, even through others, have the same number."""
    parents: list[int] = []
    owners: dict[Hashable, int] = {}

    def root(item: int) -> int:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for item, own in enumerate(keys):
        parents.append(item)
        for key in own:
            parents[root(item)] = root(owners.setdefault(key, item))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(item), len(numbers)) for item in range(len(parents))]

"""What a person can do to a photo's leaves. Each edit takes the leaves, and gives them as they then are.

Leaves are numbered from 1 by their place. Positions are x and y from the photo's top left corner.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.outlines import Outline, draw
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.leaf.corrections.patches import Mask, Patch, grown, overlap, spanning
from agriseg.leaf.outlines import MIN_PART_SHARE
from agriseg.leaf.scale import Points
from agriseg.leaf.traits import HIDDEN

type Leaves = tuple[Patch, ...]

SMALLEST_LEAF_PX = 12
SLIVER = 0.04
"""The half width, as a share of the root of a leaf's area, below which a leftover is only a rim."""


def delete(leaves: Leaves, number: int) -> Leaves:
    return leaves[: number - 1] + leaves[number:]


def mark_hidden(leaves: Leaves, number: int, is_hidden: bool) -> Leaves:
    return (*leaves[: number - 1], leaves[number - 1].flagged(HIDDEN, is_hidden), *leaves[number:])


def merge(leaves: Leaves, one: int, other: int) -> Leaves:
    first, second = leaves[min(one, other) - 1], leaves[max(one, other) - 1]
    window = spanning(first.window, second.window)
    merged = Patch.of(first.within(window) | second.within(window), window)
    return tuple(merged if leaf is first else leaf for leaf in leaves if leaf is not second)


def split(leaves: Leaves, line: Points) -> Leaves:
    """Cut every leaf that the line crosses from edge to edge. No pixel is lost."""
    pieces = tuple(piece for leaf in leaves for piece in _cut(leaf, line))
    if len(pieces) == len(leaves):
        raise InputError("Nothing was split. Draw the line right across a leaf, from outside to outside.")
    return pieces


def add(leaves: Leaves, new: Patch) -> Leaves:
    """The new leaf takes its pixels from any others, and the number of one that it replaces."""
    rests = [_without_rim(leaf, new) for leaf in leaves]
    place = rests.index(None) if None in rests else len(rests)
    return tuple(leaf for leaf in (*rests[:place], new, *rests[place:]) if leaf)


def erase(leaves: Leaves, area: Patch) -> Leaves:
    rests = [_keeping(leaf, leaf.mask & ~area.within(leaf.window), by_model=False) for leaf in leaves]
    if rests == list(leaves):
        raise InputError("Nothing was erased. Draw around a part of a leaf.")
    return tuple(rest for rest in rests if rest)


def enclosed(corners: Points, shape: tuple[int, int]) -> Patch:
    """The pixels inside an outline, by the rule that training uses for polygons."""
    window = overlap(_box(corners), Window(0, 0, *shape))
    if window and len(corners) > 2:
        inside = draw([Outline("leaf", (corners,))], {"leaf": 1}, False, window).classes > 0
        if np.count_nonzero(inside) >= SMALLEST_LEAF_PX:
            return Patch.of(inside, window)
    raise InputError("This outline encloses next to nothing of the photo. Draw it right around the leaf.")


def _box(points: Points) -> Window:
    col, row, width, height = cv2.boundingRect(points.astype(np.float32))
    return grown(Window(row, col, height, width), 1)


def _cut(leaf: Patch, line: Points) -> Sequence[Patch]:
    if not overlap(leaf.window, _box(line)):
        return [leaf]
    knife = np.zeros(leaf.mask.shape, np.uint8)
    path = np.floor(line - (leaf.window.col, leaf.window.row)).astype(np.int32)
    cv2.polylines(knife, [path], False, 1, lineType=cv2.LINE_4)
    sides = _sides(leaf.mask, knife) or _sides_of_parts(leaf.mask, knife)
    if not sides:
        return [leaf]
    nearest = np.argmin([_distance_to(side) for side in sides], axis=0)
    pieces = (leaf.mask & (nearest == index) for index in range(len(sides)))
    return [Patch.of(piece, leaf.window) for piece in pieces if piece.any()]


def _sides(mask: Mask, knife: NDArray[np.uint8]) -> list[Mask]:
    """The pieces that the knife parts, if there are several. A clipped tooth is not a piece."""
    _, pieces, figures, _ = cv2.connectedComponentsWithStats((mask & (knife == 0)).view(np.uint8))
    beside = np.unique(pieces[cv2.dilate(knife, np.ones((3, 3), np.uint8)) > 0])
    least = max(SMALLEST_LEAF_PX, MIN_PART_SHARE * np.count_nonzero(mask))
    large = [piece for piece in beside if piece and figures[piece, cv2.CC_STAT_AREA] >= least]
    return [pieces == piece for piece in large] if len(large) > 1 else []


def _sides_of_parts(mask: Mask, knife: NDArray[np.uint8]) -> list[Mask]:
    """A line between the separate parts of one leaf touches none of them, but it does cut their hull."""
    rims, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(rims) < 2:
        return []
    hull = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(np.concatenate(rims)), 1)
    return _sides(hull > 0, knife)


def _without_rim(leaf: Patch, new: Patch) -> Patch | None:
    """What remains of a leaf beside a new one. Two outlines of one edge never agree, which leaves slivers."""
    if not overlap(leaf.window, new.window) or not (leaf.mask & new.within(leaf.window)).any():
        return leaf
    thin = max(1.5, SLIVER * math.sqrt(min(leaf.area_px, new.area_px)))
    window = grown(leaf.window, 1)
    taken = new.within(window)
    rest = leaf.within(window) & ~taken
    core = _distance_to(~rest) > thin
    if not core.any():
        return None
    rest &= (_distance_to(core) <= 1.5 * thin) | (_distance_to(taken) > 2 * thin)
    parts = _parts(rest)
    return _keeping(leaf, np.isin(parts, np.unique(parts[core]))[1:-1, 1:-1], by_model=leaf.by_model)


def _keeping(leaf: Patch, mask: Mask, *, by_model: bool) -> Patch | None:
    """A leaf with only these of its pixels. As in `measure`, stray crumbs do not count."""
    if np.count_nonzero(mask) == leaf.area_px:
        return leaf
    parts = _parts(mask)
    sizes = np.bincount(parts[mask], minlength=1)
    mask = (sizes >= max(SMALLEST_LEAF_PX, MIN_PART_SHARE * sizes.max()))[parts]
    if not mask.any():
        return None
    return replace(Patch.of(mask, leaf.window), flags=leaf.flags, by_model=by_model)


def _parts(mask: Mask) -> NDArray[np.int32]:
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8))[1], np.int32)


def _distance_to(mask: Mask) -> NDArray[np.float32]:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3), np.float32)

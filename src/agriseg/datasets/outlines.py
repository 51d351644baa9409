"""Labelled shapes on an image, and how they become pixels. Every format is drawn by the same rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from agriseg.datasets.names import UNOUTLINED
from agriseg.datasets.sample import Labels
from agriseg.imagery.pixels import NODATA, Window

Ring: TypeAlias = NDArray[np.float64]
"""Corners (N, 2) as x, y in pixels from the image's top left corner."""

_FARTHEST_PX = 1e6
_LARGEST_MASK_PX = 10**9
_ELLIPSE_CORNERS = 64
_FEWEST_DIAGONAL_STEPS = 4


@dataclass(frozen=True)
class Runs:
    """A bitmap within `box`, as the lengths of runs that are off and on in turn."""

    box: Window
    lengths: NDArray[np.int64]
    by_column: bool = False

    def __post_init__(self) -> None:
        _corners(self)  # Refuses a place that no image has.
        if min(self.box[2:]) < 1 or (area := self.box.height * self.box.width) > _LARGEST_MASK_PX:
            raise ValueError(f"a mask is empty, or has over {_LARGEST_MASK_PX:,} pixels")
        if self.lengths.ndim != 1 or self.lengths.min() < 0 or self.lengths.sum(dtype=float) != area:
            raise ValueError("a mask's run lengths do not add up to its size")

    def bitmap(self) -> NDArray[np.bool_]:
        flat = np.repeat(np.arange(len(self.lengths)) % 2 == 1, self.lengths)
        return flat.reshape((self.box.height, self.box.width), order="F" if self.by_column else "C")


@dataclass(frozen=True)
class Outline:
    """One object: the union of its parts. A `crowd` is several that were not told apart."""

    label: str
    parts: tuple[Ring | Runs, ...]
    crowd: bool = False


def ring(coordinates: ArrayLike) -> Ring:
    corners = np.asarray(coordinates, float).reshape(-1, 2)
    if not corners.size or not (np.abs(corners) < _FARTHEST_PX).all():
        raise ValueError("a shape has no usable coordinates")
    return corners


def rectangle(left: float, top: float, right: float, bottom: float) -> Ring:
    return ring([left, top, right, top, right, bottom, left, bottom])


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Ring:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return ring(np.column_stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)]))


def draw(outlines: Sequence[Outline], ids: Mapping[str, int], instances: bool, window: Window) -> Labels:
    """Paint in the file's order, but keep a shape above those of other classes that enclose it."""
    classes = np.zeros((window.height, window.width), np.uint8)
    objects = np.zeros(classes.shape, np.int32)
    is_traced = _is_traced(outlines)
    patches = [
        (NODATA if outline.crowd and instances else ids[outline.label], number, *patch)
        for number, outline in enumerate(outlines, start=1)
        if (patch := _patch(outline, window, is_traced))
    ]
    depths = _depths([id_ for id_, *_ in patches], [box for _, _, box, _ in patches])
    # A box or a crowd says only that the ground under it is unknown, so it lies below every outline.
    vague = {
        n
        for n, each in enumerate(outlines, start=1)
        if each.label == UNOUTLINED or (each.crowd and instances)
    }
    depths[[number in vague for _, number, *_ in patches]] = -1
    for index in np.argsort(depths, kind="stable"):
        id_, number, box, inside = patches[index]
        classes[box.slices][inside] = id_
        below = objects[box.slices]
        if id_ in (0, NODATA):
            below[inside] = 0
        elif not depths[index] or np.count_nonzero(below[inside]) < 0.9 * np.count_nonzero(inside):
            below[inside] = number  # Otherwise it is part of an object, as a lesion is of its leaf.
    return Labels(classes, objects if instances else None)


def _depths(ids: Sequence[int], boxes: Sequence[Window]) -> NDArray[Any]:
    """For each shape, how many of another class enclose it."""
    starts = np.array([box[:2] for box in boxes]).reshape(-1, 2)
    ends = starts + np.array([box[2:] for box in boxes]).reshape(-1, 2)
    others = np.array(ids)
    depths = [
        np.count_nonzero((starts <= start).all(axis=1) & (ends >= end).all(axis=1) & (others != id_))
        for id_, start, end in zip(ids, starts, ends, strict=True)
    ]
    return np.array(depths, int)


def _is_traced(outlines: Sequence[Outline]) -> bool:
    """Whether the rings were traced from a mask, as by OpenCV: they then run through its border pixels."""
    rings = [part for outline in outlines for part in outline.parts if not isinstance(part, Runs)]
    if not rings or any(np.abs(part - part.round()).max() > 0.02 for part in rings):
        return False
    across, down = np.abs(np.concatenate([np.diff(part.round(), axis=0) for part in rings])).T
    return bool(np.count_nonzero((across == 1) & (down == 1)) >= _FEWEST_DIAGONAL_STEPS)


def _patch(outline: Outline, window: Window, is_traced: bool) -> tuple[Window, NDArray[np.bool_]] | None:
    """The outline's box within the window, and the pixels it covers there."""
    corners = np.concatenate([_corners(part) for part in outline.parts]) - (window.col, window.row)
    left, top = np.floor(corners.min(axis=0)).clip(min=0).astype(int).tolist()
    right, bottom = np.minimum(corners.max(axis=0) + 2, (window.width, window.height)).astype(int).tolist()
    if left >= right or top >= bottom:
        return None
    area = Window(window.row + top, window.col + left, bottom - top, right - left)
    inside = np.logical_or.reduce([_fill(part, area, is_traced) for part in outline.parts])
    col, row, width, height = cv2.boundingRect(inside.view(np.uint8))
    tight = inside[row : row + height, col : col + width]
    return (Window(top + row, left + col, height, width), tight) if width else None


def _corners(part: Ring | Runs) -> Ring:
    if isinstance(part, Runs):
        row, col, height, width = part.box
        return ring([col, row, col + width, row + height])
    return part


def _fill(part: Ring | Runs, area: Window, is_traced: bool) -> NDArray[np.bool_]:
    size = area.width, area.height
    if isinstance(part, Runs):
        shift = np.array([[1, 0, part.box.col - area.col], [0, 1, part.box.row - area.row]], float)
        return np.asarray(
            cv2.warpAffine(part.bitmap().view(np.uint8), shift, size, flags=cv2.INTER_NEAREST) > 0
        )
    corners = part - (area.col, area.row)
    if is_traced:
        return np.asarray(
            cv2.fillPoly(np.zeros(size[::-1], np.uint8), [corners.round().astype(np.int32)], 1) > 0
        )
    return _centres_inside(corners, area.height, area.width)


def _centres_inside(corners: Ring, height: int, width: int) -> NDArray[np.bool_]:
    """A pixel is inside if an odd number of edges cross its row to the left of its centre."""
    starts, ends = corners, np.roll(corners, -1, axis=0)
    first, last = np.sort(
        np.ceil(np.stack([starts[:, 1], ends[:, 1]]) - 0.5).clip(0, height).astype(int), axis=0
    )
    edges = np.repeat(np.arange(len(corners)), last - first)
    rows = np.arange(len(edges)) - (np.cumsum(last - first) - last)[edges]
    (x, y), (across, down) = starts[edges].T, (ends - starts)[edges].T
    cols = np.ceil(x + (rows + 0.5 - y) * across / down - 0.5).clip(0, width).astype(int)
    crossings = np.zeros((height, width + 1), np.uint8)
    np.add.at(crossings, (rows, cols), 1)
    return np.asarray(np.cumsum(crossings[:, :-1], axis=1, dtype=np.uint8) & 1).view(bool)

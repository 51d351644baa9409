"""Labelled objects on an image, and how they become pixels. Every format is drawn by the same rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.names import UNOUTLINED
from agriseg.datasets.pieces import Bounds, Piece, are_traced, bounds_of, pixels_of
from agriseg.datasets.sample import Labels
from agriseg.imagery.pixels import NODATA, Window

type Patch = tuple[tuple[slice, slice], NDArray[np.bool_]]
"""A place within a window, and the pixels that are covered there."""

_PART_SHARE = 0.9
"""An enclosed outline that lies this much on another object is part of it, as a lesion is of its leaf."""


@dataclass(frozen=True)
class Outline:
    """One object: the union of its parts. A `crowd` is several that were not told apart."""

    label: str
    parts: tuple[Piece, ...]
    crowd: bool = False


def draw(outlines: Sequence[Outline], ids: Mapping[str, int], instances: bool, window: Window) -> Labels:
    """As `Drawing`, for one window."""
    return Drawing(outlines, ids, instances).read(window)


@dataclass(frozen=True)
class Drawing:
    """Paints in the file's order, but keeps an outline above those of other classes that enclose it."""

    outlines: Sequence[Outline]
    ids: Mapping[str, int]
    instances: bool

    def read(self, window: Window) -> Labels:
        classes = np.zeros((window.height, window.width), np.uint8)
        objects = np.zeros(classes.shape, np.int32) if self.instances else None
        for index in self._lowest_first(window):
            id_, patches = self._id_of(self.outlines[index]), list(self._patches(index, window))
            for place, inside in patches:
                classes[place][inside] = id_
            is_object = id_ not in (0, NODATA)
            if objects is None or (is_object and self._depths[index] and _lies_on(objects, patches)):
                continue
            for place, inside in patches:
                objects[place][inside] = index + 1 if is_object else 0
        return Labels(classes, objects)

    def _id_of(self, outline: Outline) -> int:
        return NODATA if outline.crowd and self.instances else self.ids[outline.label]

    def _lowest_first(self, window: Window) -> list[int]:
        """The outlines that reach into a window."""
        left, top, right, bottom = (self._bounds - (window.col, window.row) * 2).T
        shown = np.flatnonzero((right > 0) & (bottom > 0) & (left < window.width) & (top < window.height))
        return list(shown[self._depths[shown].argsort(kind="stable")].tolist())

    def _patches(self, index: int, window: Window) -> Iterator[Patch]:
        for piece, bounds in zip(self.outlines[index].parts, self._part_bounds[index], strict=True):
            left, right = max(bounds[0], window.col), min(bounds[2], window.col + window.width)
            top, bottom = max(bounds[1], window.row), min(bounds[3], window.row + window.height)
            if left < right and top < bottom:
                area = Window(top, left, bottom - top, right - left)
                place = Window(top - window.row, left - window.col, area.height, area.width)
                yield place.slices, pixels_of(piece, area, self._is_traced)

    @cached_property
    def _is_traced(self) -> bool:
        return are_traced([piece for outline in self.outlines for piece in outline.parts])

    @cached_property
    def _part_bounds(self) -> list[list[Bounds]]:
        return [[bounds_of(piece, self._is_traced) for piece in outline.parts] for outline in self.outlines]

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        return np.array([_around(parts) for parts in self._part_bounds], np.int64).reshape(-1, 4)

    @cached_property
    def _depths(self) -> NDArray[np.int64]:
        """For each outline, how many of another class enclose it."""
        depths = _count_enclosing(self._bounds, np.array([self._id_of(each) for each in self.outlines]))
        # A box or a crowd says only that the ground under it is unknown, so it lies below every outline.
        is_vague = [each.label == UNOUTLINED or (each.crowd and self.instances) for each in self.outlines]
        return np.where(is_vague, -1, depths)


def _around(parts: Sequence[Bounds]) -> Bounds:
    lefts, tops, rights, bottoms = zip(*parts, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _count_enclosing(bounds: NDArray[np.int64], ids: NDArray[np.int64]) -> NDArray[np.int64]:
    import shapely

    boxes = shapely.box(*bounds.T)
    inner, outer = shapely.STRtree(boxes).query(boxes)
    margins = (bounds[inner] - bounds[outer]) * (1, 1, -1, -1)
    encloses = (margins >= 0).all(axis=1) & (ids[inner] != ids[outer])
    return np.bincount(inner[encloses], minlength=len(ids))


def _lies_on(objects: NDArray[np.int32], patches: Sequence[Patch]) -> bool:
    taken = sum(np.count_nonzero(objects[place][inside]) for place, inside in patches)
    return bool(taken >= _PART_SHARE * sum(np.count_nonzero(inside) for _, inside in patches))

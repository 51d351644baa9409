"""A leaf as the pixels that it covers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window
from agriseg.leaf.boxes import boxes_of
from agriseg.leaf.outlines import Outline

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Patch:
    """`mask` is the tissue within `window`, its tight box. `by_model` until a person changes its outline."""

    window: Window
    mask: Mask
    flags: frozenset[str] = frozenset()
    by_model: bool = False

    def __eq__(self, other: object) -> bool:
        """By value, so that what is known about a leaf still holds when it is read from its file again."""
        return (
            isinstance(other, Patch)
            and (self.window, self.flags, self.by_model) == (other.window, other.flags, other.by_model)
            and np.array_equal(self.mask, other.mask)
        )

    def __hash__(self) -> int:
        return hash(self.window)

    @classmethod
    def of(cls, mask: Mask, window: Window) -> Self:
        """`mask` covers `window`, and must hold some pixel."""
        col, row, width, height = cv2.boundingRect(mask.view(np.uint8))
        tight = mask[Window(row, col, height, width).slices].copy()
        return cls(Window(window.row + row, window.col + col, height, width), tight)

    @cached_property
    def area_px(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def has_extent(self) -> bool:
        """Whether some of its pixels form a block of four, so that it has a length and a width."""
        return bool((self.mask[1:, 1:] & self.mask[:-1, 1:] & self.mask[1:, :-1] & self.mask[:-1, :-1]).any())

    def flagged(self, flag: str, applies: bool) -> Self:
        flags = self.flags | {flag} if applies else self.flags - {flag}
        return self if flags == self.flags else replace(self, flags=flags)

    def within(self, window: Window) -> Mask:
        mask = np.zeros(window[2:], np.bool_)
        if shared := overlap(self.window, window):
            mask[_part(window, shared)] = self.mask[_part(self.window, shared)]
        return mask

    def outline(self, neighbours: Sequence[Patch]) -> Outline:
        """As in `measure`, an opening that other leaves mostly fill is not a hole."""
        tissue = self.mask.view(np.uint8)
        origin = self.window.col, self.window.row
        contours, hierarchy = cv2.findContours(tissue, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=origin)
        rims = [rim[:, 0] for rim, links in zip(contours, hierarchy[0], strict=True) if links[3] < 0]
        hole_px = self._hole_px(neighbours) if len(rims) < len(contours) else 0
        return Outline(0, self.window, tissue, [np.asarray(rim, np.int32) for rim in rims], hole_px)

    def _hole_px(self, neighbours: Sequence[Patch]) -> int:
        around = grown(self.window, 1)
        gaps = (~self.within(around)).view(np.uint8)
        count, openings, figures, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
        sizes = figures[:, cv2.CC_STAT_AREA]
        covered = (openings[other.within(around)].astype(np.intp) for other in neighbours)
        filled = np.sum([np.bincount(each, minlength=count) for each in covered], axis=0)
        is_hole = filled <= sizes / 2
        is_hole[[0, openings[0, 0]]] = False
        return int(sizes[is_hole].sum())


def patches_in(numbers: NDArray[Any]) -> dict[int, Patch]:
    """The leaves of a map of leaf numbers (H, W), by number."""
    return {number: Patch(box, numbers[box.slices] == number) for number, box in boxes_of(numbers).items()}


def neighbours_in(patches: Sequence[Patch]) -> list[tuple[Patch, ...]]:
    """For each leaf, the others whose boxes overlap its own."""
    boxes = np.array([patch.window for patch in patches]).reshape(-1, 4)
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    starts_before_end = (starts[:, None] < ends).all(axis=2)
    overlaps = starts_before_end & starts_before_end.T
    np.fill_diagonal(overlaps, False)
    return [tuple(patches[other] for other in np.flatnonzero(row).tolist()) for row in overlaps]


def numbers_of(patches: Sequence[Patch], shape: tuple[int, int]) -> NDArray[np.uint16]:
    """The map of leaf numbers, counted from 1."""
    numbers = np.zeros(shape, np.uint16)
    for number, patch in enumerate(patches, start=1):
        np.copyto(numbers[patch.window.slices], np.uint16(number), where=patch.mask)
    return numbers


def overlap(one: Window, other: Window) -> Window | None:
    row, col = max(one.row, other.row), max(one.col, other.col)
    height = min(one.row + one.height, other.row + other.height) - row
    width = min(one.col + one.width, other.col + other.width) - col
    return Window(row, col, height, width) if height > 0 and width > 0 else None


def spanning(one: Window, other: Window) -> Window:
    row, col = min(one.row, other.row), min(one.col, other.col)
    height = max(one.row + one.height, other.row + other.height) - row
    return Window(row, col, height, max(one.col + one.width, other.col + other.width) - col)


def grown(window: Window, margin_px: int) -> Window:
    row, col, height, width = window
    return Window(row - margin_px, col - margin_px, height + 2 * margin_px, width + 2 * margin_px)


def _part(window: Window, part: Window) -> tuple[slice, slice]:
    return Window(part.row - window.row, part.col - window.col, part.height, part.width).slices

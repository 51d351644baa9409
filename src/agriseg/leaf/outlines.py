"""Share out the tissue among the network's leaves, at the photo's own resolution."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window
from agriseg.leaf.boxes import boxes_of
from agriseg.leaf.scale import Points
from agriseg.leaf.tissue import GROUND, TISSUE, Tissue
from agriseg.leaf.view import View

MIN_GROUND_IN_HOLE = 0.3
"""An opening with less of the ground's own colour than this is a glint or a pale spot."""
MIN_PART_SHARE = 0.02
"""Of the leaf's largest part. Smaller ones are specks."""
MIN_SEEN_SHARE = 0.2
"""The network must have seen the leaf on this much of a part."""


@dataclass(frozen=True)
class Outline:
    """One leaf: `mask` is 1 on its tissue within `window`; `rims` are the outer contours of its parts."""

    instance: int
    window: Window
    mask: NDArray[np.uint8]
    rims: list[NDArray[np.int32]]
    hole_px: int


def outline_leaves(view: View, tissue: Tissue, wanted: list[int]) -> Iterator[Outline]:
    """Outline the `wanted` instances, one at a time. One that colour has voted away is left out."""
    owners = _nearest_leaf(view.instances)
    boxes = boxes_of(owners * tissue.cells)
    for instance in wanted:
        window = view.around(boxes[instance], 1)
        states = tissue.within(window)
        mask = (states == TISSUE).view(np.uint8)
        cells = view.cells_under(window)
        territory = owners[cells.slices] == instance
        if not territory.all():
            mask &= view.enlarge(_smooth(territory), window, first_cell=(cells.row, cells.col)) > 127
        if outline := _tidy(view, instance, window, mask, states):
            yield outline


def _nearest_leaf(instances: NDArray[np.int32]) -> NDArray[np.int32]:
    _, nearest = cv2.distanceTransformWithLabels(
        (instances == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    # The labels count the leaves' cells from 1.
    return np.asarray(np.pad(instances[instances > 0], (1, 0)).take(np.asarray(nearest, np.int32)))


def _smooth(territory: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Borders between leaves follow the network, less its cells' corners."""
    levels = territory.view(np.uint8) * np.uint8(255)
    return np.asarray(cv2.addWeighted(cv2.GaussianBlur(levels, (3, 3), 0), 0.65, levels, 0.35, 0), np.uint8)


def _tidy(
    view: View, instance: int, window: Window, mask: NDArray[np.uint8], states: NDArray[np.uint8]
) -> Outline | None:
    """Drop stray specks from `mask`, close false holes, and count the true ones."""
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = hierarchy[0, :, 3].tolist() if contours else []
    areas = {index: cv2.contourArea(contours[index]) for index, parent in enumerate(parents) if parent < 0}
    least = max(MIN_PART_SHARE * max(areas.values(), default=0), 1)
    origin = (window.col, window.row)
    kept = [
        index
        for index, area in areas.items()
        if area >= least and _is_part(view, instance, contours[index], origin)
    ]
    for index in areas.keys() - kept:
        box, inside = _interior(contours[index])
        mask[box] &= ~inside
    hole_px = sum(
        _settle_hole(contour, mask, states)
        for contour, parent in zip(contours, parents, strict=True)
        if parent in kept
    )
    rims = [np.asarray(contours[index][:, 0] + origin, np.int32) for index in kept]
    return Outline(instance, window, mask, rims, hole_px) if rims else None


def _is_part(view: View, instance: int, contour: Points, origin: tuple[int, int]) -> bool:
    """Whether the network saw this leaf there, and not just something dark nearby."""
    col, row, width, height = cv2.boundingRect(contour)
    step = max(1, min(width, height) // 16)
    inside = np.zeros((height // step + 1, width // step + 1), np.uint8)
    cv2.fillPoly(inside, [(contour - (col, row)) // step], 1)
    points = np.argwhere(inside)[:, ::-1] * step + (col, row) + origin + (step - 1) / 2
    return bool(np.mean(view.values_at(view.instances, points) == instance) > MIN_SEEN_SHARE)


def _settle_hole(contour: Points, mask: NDArray[np.uint8], states: NDArray[np.uint8]) -> int:
    """The size of a true hole. A false one is closed, and one filled by another leaf counts for nothing."""
    box, inside = _interior(contour)
    opening = inside & (mask[box] == 0)
    found = np.bincount(states[box][opening], minlength=3)
    if found[TISSUE] > found.sum() / 2:
        return 0
    if found[GROUND] < MIN_GROUND_IN_HOLE * found.sum():
        mask[box] |= opening & (states[box] != TISSUE)
        return 0
    return int(found.sum())


def _interior(contour: Points) -> tuple[tuple[slice, slice], NDArray[np.bool_]]:
    col, row, width, height = cv2.boundingRect(contour)
    inside = np.zeros((height, width), np.uint8)
    cv2.fillPoly(inside, [contour], 1, offset=(-col, -row))
    return Window(row, col, height, width).slices, inside.view(np.bool_)

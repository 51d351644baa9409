"""What the network sees in a photo, looking a second time where the leaves are small."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import Homography, Points, project
from agriseg.models.model import Model
from agriseg.models.photos import segment_photo, working_size

LESION_CLASS = "lesion"
MIN_LEAF_CELLS = 12
MIN_LEAF_CONFIDENCE = 0.65
"""Most patches with a lower mean probability are pots, labels or shadows."""
LEAST_ZOOM, MOST_ZOOM = 1.8, 4.0
SMALL_LEAF_CELLS, SMALL_LEAF_ZOOM = 800, 1.2
"""With a leaf this small, even a slightly closer look pays."""
ZOOM_FILL = 0.7
"""The share of the closer view's side that the leaves span; the rest is context."""
ZOOM_ASPECT = 1.5
"""Around a narrow leaf, the closer view is widened to this shape."""


@dataclass(frozen=True)
class View:
    """The network's maps (h, w) of a `window` of the photo. One element of a map is called a cell."""

    window: Window
    leaf_probability: NDArray[np.float32]
    instances: NDArray[np.int32]
    lesion: NDArray[np.bool_] | None
    target_probability: NDArray[np.float32] | None

    @property
    def cell_px(self) -> float:
        return math.sqrt(self.window.height * self.window.width / self.instances.size)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """By instance: how many cells it has."""
        return np.bincount(self.instances.ravel())

    @cached_property
    def confidences(self) -> NDArray[np.float64]:
        """By instance: the mean probability that its cells are leaf."""
        totals = np.bincount(self.instances.ravel(), self.leaf_probability.ravel())
        return np.asarray(totals / self.sizes.clip(min=1))

    @property
    def leaves_box(self) -> Window:
        """The cells' box around all leaves."""
        col, row, width, height = cv2.boundingRect((self.instances > 0).view(np.uint8))
        return Window(row, col, height, width)

    @cached_property
    def from_photo(self) -> Homography:
        """The homography from photo positions to cell positions."""
        down, across = np.divide(self.instances.shape, (self.window.height, self.window.width))
        left, top = (0.5 - self.window.col) * across - 0.5, (0.5 - self.window.row) * down - 0.5
        return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])

    def around(self, box: Window, margin_cells: int) -> Window:
        """The part of the photo that holds a box of cells and a margin, within the view."""
        rows, cols = self.instances.shape
        row, height = _rescaled(box.row, box.height, margin_cells, rows, self.window.height)
        col, width = _rescaled(box.col, box.width, margin_cells, cols, self.window.width)
        return Window(self.window.row + row, self.window.col + col, height, width)

    def cells_under(self, window: Window) -> Window:
        """The box of cells under a part of the view, with enough of a margin to smooth and `enlarge` them."""
        rows, cols = self.instances.shape
        margin_px = math.ceil(2 * self.cell_px)
        row, height = _rescaled(
            window.row - self.window.row, window.height, margin_px, self.window.height, rows
        )
        col, width = _rescaled(window.col - self.window.col, window.width, margin_px, self.window.width, cols)
        return Window(row, col, height, width)

    def enlarge(
        self, cells: NDArray[Any], window: Window, step_px: int = 1, first_cell: tuple[int, int] = (0, 0)
    ) -> NDArray[Any]:
        """Interpolate a map at the pixels of `window`, or at the middles of its blocks of `step_px`.

        `cells` may be the part of a map that starts at the row and column `first_cell`.
        """
        middle = (step_px - 1) / 2
        to_photo = np.array([[step_px, 0, window.col + middle], [0, step_px, window.row + middle], [0, 0, 1]])
        to_cells = (self.from_photo @ to_photo)[:2]
        to_cells[:, 2] -= first_cell[::-1]
        size = math.ceil(window.width / step_px), math.ceil(window.height / step_px)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(cells, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def values_at(self, cells: NDArray[Any], points: Points) -> NDArray[Any]:
        """A map's nearest values at photo positions."""
        cols, rows = project(self.from_photo, points).round().astype(int).T
        return np.asarray(cells.take(np.ravel_multi_index((rows, cols), cells.shape, mode="clip")))


def _rescaled(start: int, length: int, margin: int, old_side: int, new_side: int) -> tuple[int, int]:
    """The start and length that cover a stretch and its margin, once the axis is resized to `new_side`."""
    zoom = new_side / old_side
    first = max(math.floor((start - margin) * zoom - 0.5), 0)
    end = min(math.ceil((start + length + margin) * zoom - 0.5) + 1, new_side)
    return first, end - first


def look(
    model: Model, photo: Pyramid, marks: tuple[Points, ...], *, alone: bool, target: bool = False
) -> View:
    """Find the leaves, leaving out specks, guesses and whatever lies on the scale reference's `marks`."""

    def look_at(window: Window, *, twice: bool) -> View:
        seen = working_size(model.card, window.height, window.width)
        rgb = photo.crop(window, window.height / seen[0])
        scores = segment_photo(model, rgb, alone=alone, twice=twice, main_leaf=target)
        classes = model.card.classes
        lesion = scores.classes == classes.index(LESION_CLASS) if LESION_CLASS in classes else None
        view = View(window, scores.leaf_probability, scores.instances, lesion, scores.target_probability)
        return _only_leaves(view, marks)

    view = look_at(photo.window, twice=False)
    closer = _closer_window(view) if model.card.photo_side_px else None
    return look_at(closer, twice=True) if closer else view


def _only_leaves(view: View, marks: tuple[Points, ...]) -> View:
    marked = np.zeros(view.instances.shape, np.uint8)
    for mark in marks:
        outline = project(view.from_photo, mark).round().astype(np.int32)
        cv2.fillConvexPoly(marked, outline, 1)
        cv2.polylines(marked, [outline], True, 1, 3)
    on_marks = np.bincount(view.instances[marked > 0], minlength=len(view.sizes))
    is_leaf = (view.sizes >= MIN_LEAF_CELLS) & (view.confidences >= MIN_LEAF_CONFIDENCE)
    is_leaf &= on_marks < view.sizes / 2
    is_leaf[0] = False
    numbers = np.cumsum(is_leaf, dtype=np.int32) * is_leaf
    return replace(view, instances=numbers.take(view.instances))


def _closer_window(view: View) -> Window | None:
    """A window around all leaves, if the network would see them much larger in it."""
    if not view.instances.any():
        return None
    leaves, photo = view.around(view.leaves_box, 0), view.window
    photo_side = math.sqrt(photo.height * photo.width)
    shortest = max(
        photo_side / min(MOST_ZOOM, view.cell_px), max(leaves.height, leaves.width) / ZOOM_FILL / ZOOM_ASPECT
    )
    height = min(math.ceil(max(shortest, leaves.height / ZOOM_FILL)), photo.height)
    width = min(math.ceil(max(shortest, leaves.width / ZOOM_FILL)), photo.width)
    least_zoom = SMALL_LEAF_ZOOM if view.sizes[1:].min() < SMALL_LEAF_CELLS else LEAST_ZOOM
    if math.sqrt(height * width) * least_zoom > photo_side:
        return None
    row = min(max(leaves.row - (height - leaves.height) // 2, 0), photo.height - height)
    col = min(max(leaves.col - (width - leaves.width) // 2, 0), photo.width - width)
    return Window(row, col, height, width)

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
from agriseg.leaf.scale import Homography, Points, project, rectangle
from agriseg.models.model import Model
from agriseg.models.photos import segment_photo, working_size

LESION_CLASS = "lesion"
MIN_LEAF_CELLS = 12
MIN_LEAF_CONFIDENCE = 0.65
"""Most patches with a lower mean probability are pots, labels or shadows."""
ZOOM_RANGE = (1.8, 4.0)
SMALL_LEAF_CELLS, SMALL_LEAF_ZOOM = 800, 1.2
"""With a leaf this small, even a slightly closer look pays."""
ZOOM_FILL = 0.7
"""The share of the closer view's side that the leaves span; the rest is context."""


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

    @property
    def confidences(self) -> NDArray[np.float64]:
        """By instance: the mean probability that its cells are leaf."""
        instances = self.instances.ravel()
        return np.asarray(
            np.bincount(instances, self.leaf_probability.ravel()) / np.bincount(instances).clip(min=1)
        )

    @cached_property
    def to_photo(self) -> Homography:
        """The homography from cell positions to photo positions."""
        down, across = np.divide(self.window[2:], self.instances.shape)
        left, top = self.window.col + (across - 1) / 2, self.window.row + (down - 1) / 2
        return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])

    @cached_property
    def from_photo(self) -> Homography:
        return np.linalg.inv(self.to_photo)

    def around(self, cells: NDArray[np.bool_], margin_cells: float) -> Window:
        """The part of the photo that holds `cells` and a margin, within the view."""
        col, row, width, height = cv2.boundingRect(cells.view(np.uint8))
        reach = margin_cells + 0.5
        box = rectangle(col - reach, row - reach, width - 1 + 2 * reach, height - 1 + 2 * reach)
        corners = project(self.to_photo, box[::2])
        first, last = rectangle(self.window.col, self.window.row, self.window.width, self.window.height)[::2]
        left, top = np.clip(np.floor(corners[0]), first, last - 1).astype(int).tolist()
        right, bottom = np.clip(np.ceil(corners[1]) + 1, first + 1, last).astype(int).tolist()
        return Window(top, left, bottom - top, right - left)

    def enlarge(self, cells: NDArray[Any], window: Window, step_px: int = 1) -> NDArray[Any]:
        """Interpolate a map at the pixels of `window`, or at the middles of its blocks of `step_px`."""
        middle = (step_px - 1) / 2
        to_photo = np.array([[step_px, 0, window.col + middle], [0, step_px, window.row + middle], [0, 0, 1]])
        return cv2.warpAffine(
            cells,
            (self.from_photo @ to_photo)[:2],
            (-(-window.width // step_px), -(-window.height // step_px)),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def values_at(self, cells: NDArray[Any], points: Points) -> NDArray[Any]:
        """A map's nearest values at photo positions."""
        cols, rows = project(self.from_photo, points).round().astype(int).T
        return np.asarray(cells.take(np.ravel_multi_index((rows, cols), cells.shape, mode="clip")))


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
    sizes = np.bincount(view.instances.ravel())
    on_marks = np.bincount(view.instances[marked > 0], minlength=len(sizes))
    is_leaf = (sizes >= MIN_LEAF_CELLS) & (on_marks < sizes / 2) & (view.confidences >= MIN_LEAF_CONFIDENCE)
    is_leaf[0] = False
    numbers = (np.cumsum(is_leaf) * is_leaf).astype(np.int32)
    return replace(view, instances=numbers[view.instances])


def _closer_window(view: View) -> Window | None:
    """A window around all leaves, if the network would see them much larger in it."""
    if not view.instances.any():
        return None
    leaves, photo = view.around(view.instances > 0, 0), view.window
    photo_side = math.sqrt(photo.height * photo.width)
    smallest = photo_side / min(ZOOM_RANGE[1], view.cell_px)
    wanted = max(smallest, max(leaves.height, leaves.width) / ZOOM_FILL / 1.5)
    height, width = (
        min(math.ceil(max(wanted, span / ZOOM_FILL)), limit)
        for span, limit in zip(leaves[2:], photo[2:], strict=True)
    )
    has_small_leaf = np.bincount(view.instances.ravel())[1:].min() < SMALL_LEAF_CELLS
    if math.sqrt(height * width) * (SMALL_LEAF_ZOOM if has_small_leaf else ZOOM_RANGE[0]) > photo_side:
        return None
    row = min(max(leaves.row - (height - leaves.height) // 2, 0), photo.height - height)
    col = min(max(leaves.col - (width - leaves.width) // 2, 0), photo.width - width)
    return Window(row, col, height, width)

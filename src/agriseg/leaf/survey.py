"""Everything that is found in one photo."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.judging import doubtful_leaves, main_leaf
from agriseg.leaf.outlines import Outline, outline_leaves
from agriseg.leaf.overlaps import hidden_leaves
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.tissue import GROUND, find_tissue
from agriseg.leaf.traits import CUT, HIDDEN, LOW_CONFIDENCE, Leaf, measure_leaf
from agriseg.leaf.view import View, look
from agriseg.models.model import Model

FRAME_PX = 2
"""Compression and resizing often spoil the outermost pixels, so a leaf this near the frame counts as cut."""


@dataclass(frozen=True)
class Survey:
    """The leaves, numbered from 1 in reading order, and their numbers at the photo's size (0 for none)."""

    leaves: tuple[Leaf, ...]
    numbers: NDArray[np.uint16]


def survey_photo(
    model: Model,
    photo: Pyramid,
    valid: NDArray[np.bool_] | None,
    scale: Scale | NoScale,
    *,
    target: bool,
    alone: bool,
) -> Survey:
    view = look(model, photo, scale.marks if isinstance(scale, Scale) else (), alone=alone, target=target)
    numbers = np.zeros(photo.full.shape[:2], np.uint16)
    if not view.instances.any():
        return Survey((), numbers)
    tissue = find_tissue(photo, view)
    if valid is not None:
        np.copyto(tissue.states, GROUND, where=~valid[tissue.window.slices])
    hidden, doubtful = hidden_leaves(view.instances), doubtful_leaves(view)
    leaves: list[Leaf] = []
    for outline in outline_leaves(view, tissue, [main_leaf(view)] if target else _reading_order(view)):
        verdicts = {
            CUT: _reaches_frame(outline, view),
            HIDDEN: outline.instance in hidden,
            LOW_CONFIDENCE: outline.instance in doubtful,
        }
        flags = tuple(flag for flag, applies in verdicts.items() if applies)
        leaves.append(measure_leaf(len(leaves) + 1, outline, flags, photo.full, view, scale))
        np.copyto(numbers[outline.window.slices], np.uint16(len(leaves)), where=outline.mask.view(np.bool_))
    return Survey(tuple(leaves), numbers)


def _reading_order(view: View) -> list[int]:
    """Rows of leaves from the top, each from the left. A row ends below its highest leaf."""
    rows, cols = np.divmod(np.flatnonzero(view.instances > 0), view.instances.shape[1])
    owners = view.instances[rows, cols] - 1
    y, x, y_squared = (np.bincount(owners, values) / view.sizes[1:] for values in (rows, cols, rows**2))
    bottoms = y + 2 * np.sqrt((y_squared - y**2).clip(min=0))  # As of an ellipse: a stalk does not count.
    places, row_end = {}, -1.0
    for index in np.argsort(y).tolist():
        if y[index] > row_end:
            row_end = bottoms[index]
        places[index + 1] = row_end, x[index]
    return sorted(places, key=places.__getitem__)


def _reaches_frame(outline: Outline, view: View) -> bool:
    left, top, width, height = cv2.boundingRect(np.concatenate(outline.rims))
    left, top = left - view.window.col, top - view.window.row
    return min(left, top, view.window.width - left - width, view.window.height - top - height) < FRAME_PX

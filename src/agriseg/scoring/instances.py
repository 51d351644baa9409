"""Scores of single leaves. Maps (H, W) hold any positive id per leaf, and 0 for none."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

BOUNDARY_TOLERANCE = 0.004
"""As a share of the image's diagonal: 3 pixels at 512 × 512."""


def leaf_count(leaves: NDArray[Any]) -> int:
    return len(np.unique(leaves[leaves > 0]))


def symmetric_best_dice(predicted: NDArray[Any], truth: NDArray[Any]) -> float:
    """Each leaf's Dice with its best match, averaged; the lower of the two directions."""
    either = (predicted > 0) | (truth > 0)
    # The added 0 makes "no leaf" the first row and column even where it does not occur.
    rows, cols = (np.unique(np.append(ids[either], 0), return_inverse=True)[1] for ids in (predicted, truth))
    shape = int(rows.max()) + 1, int(cols.max()) + 1
    if 1 in shape:
        return float(shape == (1, 1))
    shared = np.bincount(rows * shape[1] + cols, minlength=shape[0] * shape[1]).reshape(shape)
    dice = (2 * shared / (shared.sum(1, keepdims=True) + shared.sum(0)))[1:, 1:]
    return float(min(dice.max(1).mean(), dice.max(0).mean()))


def boundary_f1(predicted: NDArray[Any], truth: NDArray[Any]) -> float:
    """The F1 score of outline pixels, each a hit if the other map has an outline within the tolerance."""
    outlines = [_outline(ids) for ids in (predicted, truth)]
    if not all(outline.any() for outline in outlines):
        return float(not any(outline.any() for outline in outlines))
    tolerance = max(1.0, BOUNDARY_TOLERANCE * float(np.hypot(*truth.shape)))
    precision, recall = (
        float((cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, 5)[own] <= tolerance).mean())
        for own, other in (outlines, outlines[::-1])
    )
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _outline(ids: NDArray[Any]) -> NDArray[np.bool_]:
    outline = np.zeros(ids.shape, bool)
    outline[1:] |= ids[1:] != ids[:-1]
    outline[:, 1:] |= ids[:, 1:] != ids[:, :-1]
    return outline

"""Scores of leaves and outlines. A map of leaves (H, W) holds any positive id per leaf, and 0 for none."""

import math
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
    rows, cols = (
        np.unique(np.pad(ids[either], (0, 1)), return_inverse=True)[1] for ids in (predicted, truth)
    )
    shape = int(rows.max()) + 1, int(cols.max()) + 1
    if 1 in shape:
        return float(shape == (1, 1))
    shared = np.bincount(rows * shape[1] + cols, minlength=shape[0] * shape[1]).reshape(shape)
    dice = (2 * shared / (shared.sum(1, keepdims=True) + shared.sum(0)))[1:, 1:]
    return float(min(dice.max(1).mean(), dice.max(0).mean()))


def boundary_f1(predicted: NDArray[Any], truth: NDArray[Any]) -> float:
    """The F1 score of outline pixels, each a hit if the other map has an outline within the tolerance."""
    return f1_of_outlines(count_outlines(predicted, truth, np.ones(truth.shape, bool), truth.shape))


def count_outlines(
    predicted: NDArray[Any], truth: NDArray[Any], scored: NDArray[np.bool_], image_shape: tuple[int, ...]
) -> NDArray[np.int64]:
    """The predicted and the true outline's pixels (2, 2): those near the other outline, and all."""
    outlines = [_outline(ids, scored) for ids in (predicted, truth)]
    tolerance = max(1.0, BOUNDARY_TOLERANCE * math.hypot(*image_shape))
    distances = [
        cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, 5)[own]
        for own, other in (outlines, outlines[::-1])
    ]
    return np.array([(np.count_nonzero(each <= tolerance), each.size) for each in distances], np.int64)


def f1_of_outlines(counts: NDArray[np.int64]) -> float:
    if not counts.all():
        return float(not counts.any())
    precision, recall = counts[:, 0] / counts[:, 1]
    return float(2 * precision * recall / (precision + recall))


def _outline(ids: NDArray[Any], scored: NDArray[np.bool_]) -> NDArray[np.bool_]:
    outline = np.zeros(ids.shape, bool)
    outline[1:] |= (ids[1:] != ids[:-1]) & scored[:-1]
    outline[:, 1:] |= (ids[:, 1:] != ids[:, :-1]) & scored[:, :-1]
    return outline & scored

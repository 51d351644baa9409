"""A photo's main leaf, from the network's coarse view of it and its fine view of all leaves."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.scores import sigmoid

SPREADING_STEPS = 100
INSIDE_SHARE = 0.45
"""Of the highest probability, since the network hedges between leaves that could each be the main one."""
SURE = 0.5
_SLIVER = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))


def main_leaf_mask(
    target: NDArray[np.float32], leaf: NDArray[np.float32], contact: NDArray[np.float32] | None
) -> NDArray[np.bool_] | None:
    """From two probabilities and the contact logits, all (H, W). None if no leaf stands out."""
    is_leaf = leaf > 0.5
    target = _spread(target, leaf if contact is None else leaf * sigmoid(-1 - contact))
    inside = is_leaf & (target > INSIDE_SHARE * target.max())
    if not inside.any() or target[inside].max() < SURE:
        return None
    _, pieces = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    main = pieces == np.bincount(pieces[inside].astype(np.intp), target[inside]).argmax()
    # The coarse view misses teeth and tips, which would otherwise pass for neighbours.
    near = cv2.dilate(main.view(np.uint8), _SLIVER) > 0
    near_others = cv2.dilate((is_leaf & ~near).view(np.uint8), _SLIVER) > 0
    return np.asarray(main | (is_leaf & near & ~near_others))


def _spread(values: NDArray[np.float32], openness: NDArray[np.float32]) -> NDArray[np.float32]:
    """Even out the values within each leaf, but not across its edge."""
    height, width = values.shape
    half = (-(-width // 2), -(-height // 2))
    weights = cv2.resize(openness**2 + np.float32(1e-4), half, interpolation=cv2.INTER_AREA)
    spread, totals = np.asarray(cv2.resize(values, half), np.float32), cv2.blur(weights, (3, 3))
    for _ in range(SPREADING_STEPS):
        spread[:] = cv2.blur(spread * weights, (3, 3)) / totals
    return np.asarray(cv2.resize(spread, (width, height)), np.float32)

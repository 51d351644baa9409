"""From a promptable network's coarse masks for a click to the outline of a leaf, at the photo's own size."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.corrections.patches import Mask, Patch
from agriseg.leaf.outlines import outline_leaves
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.tissue import find_tissue
from agriseg.leaf.view import MIN_LEAF_CELLS, View
from agriseg.models.scores import sigmoid

SAME_MASK_IOU = 0.95
FRAME_SHARE = 0.5
"""A mask that lines more of the frame than this is the ground."""


def leaves_at(
    photo: Pyramid, point: tuple[float, float], logits: NDArray[np.float32], scores: NDArray[np.float32]
) -> Iterator[Patch]:
    """Each distinct leaf among `logits` (N, h, w), which span the photo; the likeliest first.

    Colour then decides the edge and the holes, as it does in `measure`.
    """
    height, width = photo.full.shape[:2]
    zoom = min(1, logits.shape[1] / min(height, width))
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    cell = int(point[1] * size[1] / height), int(point[0] * size[0] / width)
    planes = [np.asarray(cv2.resize(plane, size), np.float32) for plane in logits]
    masks = [_piece_at(plane > 0, cell) for plane in planes]
    merits = [_merit(mask, score) for mask, score in zip(masks, scores.tolist(), strict=True)]
    seen: list[Mask] = []
    for index in np.argsort(merits)[::-1]:
        mask = masks[index]
        is_repeat = any((mask & other).sum() > SAME_MASK_IOU * (mask | other).sum() for other in seen)
        if merits[index] < 0 or is_repeat:
            continue
        seen.append(mask)
        probability = sigmoid(np.where(mask, planes[index], -np.abs(planes[index])))
        view = View(photo.window, probability, mask.astype(np.int32), None, None)
        for outline in outline_leaves(view, find_tissue(photo, view), [1]):
            yield Patch.of(outline.mask.view(np.bool_), outline.window)


def _piece_at(mask: Mask, cell: tuple[int, int]) -> Mask:
    _, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return np.asarray(mask & (pieces == pieces[cell]))


def _merit(mask: Mask, score: float) -> float:
    """The network is as sure of a whole plant as of one leaf, but a leaf is the more compact."""
    frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    if mask.sum() < MIN_LEAF_CELLS or frame.mean() > FRAME_SHARE:
        return -1
    (rim,), _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return score + cv2.contourArea(rim) / max(cv2.contourArea(cv2.convexHull(rim)), 1)

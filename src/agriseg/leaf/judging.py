"""Verdicts on the network's leaves: which is the main one, which lie under others, which are doubtful."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.view import View

MIN_CONTACT = 0.05
"""Leaves that share less than this part of an outline merely touch."""
MIN_CONFIDENCE = 0.85
MIN_SURE_CELLS = 100
CENTRAL_SPREAD = 0.25


def main_leaf(view: View) -> int:
    """The instance that best matches the network's target leaf or, without one, the large and central one."""
    instances = view.instances.ravel()
    if view.target_probability is None:
        down, across = (
            np.exp(-0.5 * (np.linspace(-0.5, 0.5, side) / CENTRAL_SPREAD) ** 2)
            for side in view.instances.shape
        )
        scores = np.bincount(instances, np.outer(down, across).ravel())
    else:
        overlap = np.bincount(instances, view.target_probability.ravel())
        scores = overlap / (np.bincount(instances) + overlap.sum() - overlap + 1e-9)
    return int(scores[1:].argmax()) + 1


def doubtful_leaves(view: View) -> set[int]:
    """Instances that the network is unsure of, or saw too small to outline."""
    doubtful = (view.confidences < MIN_CONFIDENCE) | (np.bincount(view.instances.ravel()) < MIN_SURE_CELLS)
    return set(np.flatnonzero(doubtful).tolist())


def hidden_leaves(instances: NDArray[np.int32]) -> set[int]:
    """Instances that may lie partly under a neighbour.

    The upper of two leaves keeps its convex edge, and so bulges into the lower one's hull. Where that
    does not tell which is on top, both are named.
    """
    count = int(instances.max()) + 1
    here = np.concatenate([instances[1:].ravel(), instances[:, 1:].ravel()])
    beside = np.concatenate([instances[:-1].ravel(), instances[:, :-1].ravel()])
    here, beside = here[here != beside].astype(np.int64), beside[here != beside].astype(np.int64)
    pairs, contacts = np.unique(np.append(here * count + beside, beside * count + here), return_counts=True)
    leaves, others = np.divmod(pairs, count)
    outline = np.bincount(leaves, contacts, minlength=count)
    in_hull = {leaf: _in_hull(instances, leaf) for leaf in np.unique(leaves[(leaves > 0) & (others > 0)])}
    return {
        int(leaf)
        for leaf, other, contact in zip(leaves, others, contacts, strict=True)
        if leaf and other and contact > MIN_CONTACT * outline[leaf]
        if in_hull[other].get(leaf, 0) < 2 * in_hull[leaf].get(other, 0) + contact / 4
    }


def _in_hull(instances: NDArray[np.int32], leaf: int) -> dict[int, int]:
    """How many cells of each instance lie in a leaf's convex hull."""
    hull = (instances == leaf).view(np.uint8)
    rims, _ = cv2.findContours(hull, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(rims)), 1)
    found, counts = np.unique(instances[hull.view(np.bool_)], return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))

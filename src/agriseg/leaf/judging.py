"""Verdicts on the network's leaves: which is the main one, and which are doubtful."""

import numpy as np

from agriseg.leaf.view import View

MIN_CONFIDENCE = 0.85
MIN_SURE_CELLS = 100
CENTRAL_SPREAD = 0.25


def main_leaf(view: View) -> int:
    """The instance that best matches the network's target leaf or, without one, the large and central one."""
    instances = view.instances.ravel()
    if view.target_probability is not None:
        overlap = np.bincount(instances, view.target_probability.ravel())
        if overlap[1:].any():
            iou = overlap[1:] / (view.sizes[1:] + overlap.sum() - overlap[1:])
            return int(iou.argmax()) + 1
    down, across = (np.linspace(-0.5, 0.5, side) / CENTRAL_SPREAD for side in view.instances.shape)
    centrality = np.outer(np.exp(-(down**2) / 2), np.exp(-(across**2) / 2))
    return int(np.bincount(instances, centrality.ravel())[1:].argmax()) + 1


def doubtful_leaves(view: View) -> set[int]:
    """Instances that the network is unsure of, or saw too small to outline."""
    doubtful = (view.confidences < MIN_CONFIDENCE) | (view.sizes < MIN_SURE_CELLS)
    return set(np.flatnonzero(doubtful).tolist())

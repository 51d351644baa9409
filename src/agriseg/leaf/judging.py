"""Verdicts on the network's leaves: which is the main one, and which are doubtful."""

import numpy as np

from agriseg.leaf.view import View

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

"""Split a leaf mask into single leaves."""

import cv2
import numpy as np
from numpy.typing import NDArray


def split_leaves(leaf: NDArray[np.bool_], planes: NDArray[np.float32] | None) -> NDArray[np.int32]:
    """Number the leaves in a mask (H, W) from 1. Without a network's `planes`, touching leaves are one."""
    if planes is None:
        return np.asarray(cv2.connectedComponents(leaf.view(np.uint8))[1], np.int32)
    from skimage.segmentation import watershed

    _, seeds, stats, _ = cv2.connectedComponentsWithStats(
        (leaf & (planes[0] < -0.5)).view(np.uint8), connectivity=4
    )
    seeds[stats[seeds, cv2.CC_STAT_AREA] < 12] = 0
    return np.asarray(watershed(planes[0], seeds, mask=leaf), np.int32)

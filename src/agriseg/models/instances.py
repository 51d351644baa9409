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
        (leaf & (planes[0] < -2)).view(np.uint8), connectivity=4
    )
    seeds[stats[seeds, cv2.CC_STAT_AREA] < 40] = 0
    return np.asarray(watershed(planes[0], seeds, mask=leaf), np.int32)


OFFSET_UNIT_PX = 32
CONTACT_REACH_PX = 2


def instance_truth(leaves: NDArray[np.uint16]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What the `instances` output should be (3, H, W), and each pixel's weight: 1 over its leaf's size."""
    around = np.ones((2 * CONTACT_REACH_PX + 1,) * 2, np.uint8)
    lowest_around = cv2.erode(leaves - np.uint16(1), around)  # 0 wraps round, and so is never the lowest.
    contact = (leaves > 0) & (cv2.dilate(leaves, around) - np.uint16(1) != lowest_around)
    areas = np.maximum(np.bincount(leaves.ravel()), 1)
    offsets = [
        ((np.bincount(leaves.ravel(), place.ravel()) / areas)[leaves] - place) / OFFSET_UNIT_PX
        for place in np.indices(leaves.shape)
    ]
    weights = OFFSET_UNIT_PX / np.sqrt(areas + 64.0)
    weights[0] = 0
    return np.stack([contact, *offsets]).astype(np.float32), weights.astype(np.float32)[leaves]

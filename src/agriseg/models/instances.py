"""Single leaves: what a network learns in order to separate them, and how its output is read."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.watershed import watershed

OFFSET_UNIT_PX = 32
CONTACT_REACH_PX = 2
CORE_LOGIT = -2.3
"""Contact this unlikely marks a leaf's core. A low value closes gaps in the lines between leaves."""
SMALLEST_CORE_PX = 60
SMALLEST_CORE_SHARE = 0.02
"""A core this much smaller than the largest in its clump is a scrap of a neighbour."""
YOUNGEST_CORE_PX = 30
PLANT_LEAVES = range(3, 25)
"""A clump with this many leaves that does not fill the frame is a plant, whose youngest leaves are tiny."""
MOST_ON_FRAME = 0.1
FAINT_LOGIT = 3.2
FAINT_SHARE = 0.6


def without_faint_clumps(probability: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where there is leaf, less the clumps that are nowhere sure while another one is: dots, lids, labels."""
    leaf = probability > 0.5
    count, clumps = cv2.connectedComponents(cv2.dilate(leaf.view(np.uint8), np.ones((7, 7), np.uint8)))
    peaks = np.full(count, 0.5, np.float32)
    np.maximum.at(peaks, clumps[leaf].astype(np.intp), probability[leaf].clip(max=0.9999))
    logits = np.log(peaks / (1 - peaks))
    is_faint = logits < min(FAINT_LOGIT, FAINT_SHARE * logits.max())
    return np.asarray(leaf & ~is_faint[clumps] if is_faint[1:].any() else leaf)


def split_leaves(leaf: NDArray[np.bool_], planes: NDArray[np.float32] | None) -> NDArray[np.int32]:
    """Give each leaf in a mask (H, W) an id. Without a network's `planes`, touching leaves are one."""
    clump_count, clumps = cv2.connectedComponents(leaf.view(np.uint8))
    if planes is None:
        return np.asarray(clumps, np.int32)
    contact = planes[0]
    is_core = leaf & (contact < CORE_LOGIT)
    core_count, cores = cv2.connectedComponents(is_core.view(np.uint8), connectivity=4)
    cores = np.asarray(cores, np.int32)
    sizes = np.bincount(cores[is_core], minlength=core_count)
    clump_of, largest = np.zeros(core_count, int), np.zeros(clump_count)
    clump_of[cores] = clumps
    np.maximum.at(largest, clump_of, sizes)
    kept = sizes >= np.maximum(SMALLEST_CORE_PX, SMALLEST_CORE_SHARE * largest[clump_of])
    frame = np.concatenate([clumps[0], clumps[-1], clumps[:, 0], clumps[:, -1]]).astype(np.intp)
    is_plant = np.isin(np.bincount(clump_of[kept], minlength=clump_count), PLANT_LEAVES)
    is_plant &= np.bincount(frame, minlength=clump_count) < MOST_ON_FRAME * len(frame)
    kept |= is_plant[clump_of] & (sizes >= YOUNGEST_CORE_PX)
    kept |= (sizes == largest[clump_of]) & (sizes >= SMALLEST_CORE_PX / 2)
    return watershed(contact, cores * kept[cores], leaf)


def instance_truth(
    leaves: NDArray[np.uint16], unlabelled: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What the `instances` output should be (3, H, W), and each pixel's weight: 1 over its leaf's size.

    What lies `unlabelled` beside a leaf may be another one, so that edge counts as a contact.
    """
    others = np.where(unlabelled & (leaves == 0), np.uint16(65535), leaves)
    around = np.ones((2 * CONTACT_REACH_PX + 1,) * 2, np.uint8)
    lowest_around = cv2.erode(others - np.uint16(1), around)  # 0 wraps round, and so is never the lowest.
    contact = (leaves > 0) & (cv2.dilate(others, around) - np.uint16(1) != lowest_around)
    areas = np.maximum(np.bincount(leaves.ravel()), 1)
    offsets = [
        ((np.bincount(leaves.ravel(), place.ravel()) / areas)[leaves] - place) / OFFSET_UNIT_PX
        for place in np.indices(leaves.shape)
    ]
    weights = OFFSET_UNIT_PX / np.sqrt(areas + 64.0)
    weights[0] = 0
    return np.stack([contact, *offsets]).astype(np.float32), weights.astype(np.float32)[leaves]

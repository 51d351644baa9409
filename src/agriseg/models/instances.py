"""Single leaves: what a network learns in order to separate them, and how its output is read."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.watershed import watershed

OFFSET_UNIT_PX = 32
CONTACT_REACH_PX = 2
CORE_LOGIT = -2.3
"""Contact this unlikely marks a leaf's core. A low value closes gaps in the lines between leaves."""
LARGE_CORE_PX, LARGE_CORE_SHARE = 60, 0.02
"""A core of this size, and this share of the largest in its clump, is a leaf's and no scrap of another."""
SMALL_CORE_PX = 30
"""Down to this size, a core counts if it is its clump's largest, or if the clump is a plant."""
PLANT_LEAVES = range(3, 25)
PLANT_FRAME_SHARE = 0.1
"""A clump with so many large cores, on less of the frame than this, is a plant: its young leaves are tiny."""
FAINT_LOGIT, FAINT_SHARE = 3.2, 0.6
"""A clump is faint if its highest logit is under the first, and under that share of the photo's highest."""


def without_faint_clumps(probability: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where there is leaf, less the clumps that are nowhere sure while another one is: dots, lids, labels."""
    leaf = probability > 0.5
    count, clumps = cv2.connectedComponents(cv2.dilate(leaf.view(np.uint8), np.ones((7, 7), np.uint8)))
    if count <= 2:
        return leaf
    peaks = np.full(count, 0.5, np.float32)
    np.maximum.at(peaks, clumps[leaf].astype(np.intp), probability[leaf].clip(max=0.9999))
    logits = np.log(peaks / (1 - peaks))
    is_faint = logits < min(FAINT_LOGIT, FAINT_SHARE * logits.max())
    return np.asarray(leaf & ~is_faint.take(np.asarray(clumps, np.int32)))


def split_leaves(leaf: NDArray[np.bool_], planes: NDArray[np.float32] | None) -> NDArray[np.int32]:
    """Give each leaf in a mask (H, W) an id. Without a network's `planes`, touching leaves are one."""
    clumps = np.asarray(cv2.connectedComponents(leaf.view(np.uint8))[1], np.int32)
    if planes is None:
        return clumps
    contact = planes[0]
    is_core = leaf & (contact < CORE_LOGIT)
    cores = np.asarray(cv2.connectedComponents(is_core.view(np.uint8), connectivity=4)[1], np.int32)
    sizes = np.bincount(cores[is_core], minlength=1)
    clump_of = np.zeros(len(sizes), np.intp)
    clump_of[cores[is_core]] = clumps[is_core]
    is_seed = _are_leaves(sizes, clump_of, _frame_shares(clumps))
    return watershed(contact, cores * is_seed.take(cores), leaf)


def _are_leaves(
    sizes: NDArray[np.intp], clump_of: NDArray[np.intp], frame_shares: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """For each core, whether a leaf grows from it. `frame_shares` is by clump."""
    largest = np.zeros(len(frame_shares), np.intp)
    np.maximum.at(largest, clump_of, sizes)
    is_large = (sizes >= LARGE_CORE_PX) & (sizes >= LARGE_CORE_SHARE * largest[clump_of])
    is_largest = sizes == largest[clump_of]
    large_cores = np.bincount(clump_of[is_large], minlength=len(frame_shares))
    is_plant = np.isin(large_cores, PLANT_LEAVES) & (frame_shares < PLANT_FRAME_SHARE)
    return np.asarray(is_large | ((sizes >= SMALL_CORE_PX) & (is_largest | is_plant[clump_of])))


def _frame_shares(clumps: NDArray[np.int32]) -> NDArray[np.float64]:
    """How much of the picture's frame each clump lines."""
    frame = np.concatenate([clumps[0], clumps[-1], clumps[:, 0], clumps[:, -1]])
    return np.bincount(frame, minlength=clumps.max() + 1) / len(frame)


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

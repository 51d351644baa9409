"""A watershed by height, inside a mask, on OpenCV's watershed by colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

_STEPS = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)]).T[:, :, None]


def watershed(
    height: NDArray[np.float32], seeds: NDArray[np.int32], mask: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """Grow the seeds (H, W) through the mask, lowest ground first. What no seed can reach is 0."""
    if not seeds.any():
        return np.zeros(mask.shape, np.int32)
    # OpenCV leaves out the outermost pixels.
    height, seeds, mask = np.pad(height, 1), np.pad(seeds, 1), np.pad(mask, 1)
    part_count, found = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    parts = np.asarray(found, np.int32)
    is_seed, spare_id = seeds > 0, int(seeds.max()) + 1
    part_of = np.full(spare_id + 2, -1, np.int32)  # The last serves OpenCV's -1, the lines between floods.
    part_of[seeds[is_seed]] = parts[is_seed]
    has_seed = np.isin(np.arange(part_count), part_of)

    near = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    seeds[~near] = spare_id  # So that no time goes into flooding the background.
    cv2.watershed(_relief(height, mask & ~is_seed, near & ~mask), seeds)
    seeds *= part_of.take(seeds) == parts  # Undoes the floods that left their part of the mask.
    gaps = np.flatnonzero(has_seed.take(parts) & (seeds == 0))
    _fill_from_below(seeds, height, *np.divmod(gaps, mask.shape[1]))
    return seeds[1:-1, 1:-1].copy()


def _relief(
    height: NDArray[np.float32], flooded: NDArray[np.bool_], wall: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """A picture in which the contrast between neighbours, which OpenCV floods by, is their summed height.

    Heights count up from mid-grey on a chequerboard's white squares, and down on its black ones.
    """
    levels = cv2.normalize(
        height, np.zeros(height.shape, np.uint8), 0, 127, cv2.NORM_MINMAX, cv2.CV_8U, flooded.view(np.uint8)
    )
    picture = np.zeros((*height.shape, 3), np.uint8)
    picture[:, :, 0], picture[:, :, 1] = 127 + levels, wall * np.uint8(255)
    for black in (np.s_[::2, 1::2], np.s_[1::2, ::2]):
        picture[:, :, 0][black] = 127 - levels[black]
    return picture


def _fill_from_below(
    ids: NDArray[np.int32], height: NDArray[np.float32], rows: NDArray[np.intp], cols: NDArray[np.intp]
) -> None:
    """Give these pixels the id of their lowest neighbour that has one."""
    while rows.size:
        around = rows + _STEPS[0], cols + _STEPS[1]
        lowest = np.where(ids[around] > 0, height[around], np.inf).argmin(axis=0)
        ids[rows, cols] = found = ids[around][lowest, np.arange(rows.size)]
        rows, cols = rows[found == 0], cols[found == 0]

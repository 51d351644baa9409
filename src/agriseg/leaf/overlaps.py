"""Which leaves lie partly under others, judged from their outlines.

Where one leaf covers another, its edge runs on smoothly past the ends of their border, while the lower
leaf's edge stops there in a corner. The upper leaf also bulges into the lower one's convex hull.
"""

from collections import Counter, defaultdict
from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.boxes import boxes_of

type Pair = tuple[int, int]

HIDDEN_SHARE = 0.05
"""A leaf is hidden if about this much more of it lies under others."""
OVERLAP_DEPTH = 1 / 15
"""A leaf reaches under a border by about this share of the border's length."""
CORNER_RADII_CELLS = (7, 14)
BULGE_DEGREES = 30
"""A border that bulges wholly into one leaf counts as much as a corner that is this much sharper."""
DOUBT_DEGREES = 10
"""Where the evidence is closer than this, either leaf may be the lower one."""

_CIRCLES = np.outer(CORNER_RADII_CELLS, np.exp(1j * np.radians(np.arange(5, 360, 10)))).ravel()
"""Points as x + iy. The share of them that a leaf covers measures its corner."""


def hidden_leaves(instances: NDArray[np.int32]) -> set[int]:
    """The leaves in a map of ids (h, w) of which a real share lies under neighbours."""
    borders = _border_lengths(instances)
    if not borders:
        return set()
    corners = _corner_degrees(instances)
    in_hull = _cells_in_hulls(instances, {leaf for leaf, _ in borders})
    covered: dict[int, float] = defaultdict(float)
    for (leaf, other), length in borders.items():
        dent, bulge = in_hull[leaf, other], in_hull[other, leaf]
        sharper_corners = corners.get((other, leaf), 0) - corners.get((leaf, other), 0)
        deeper_dent = (dent - bulge) / (dent + bulge + length)
        if sharper_corners + BULGE_DEGREES * deeper_dent > -DOUBT_DEGREES:
            covered[leaf] += dent + OVERLAP_DEPTH * length**2
    return {leaf for leaf, cells in covered.items() if cells > HIDDEN_SHARE * in_hull[leaf, leaf]}


def _border_lengths(instances: NDArray[np.int32]) -> Counter[Pair]:
    """For each two leaves that touch, in both orders: how many sides of cells they share."""
    lengths: Counter[Pair] = Counter()
    for here, beside in ((instances[1:], instances[:-1]), (instances[:, 1:], instances[:, :-1])):
        meet = (here != beside) & (here > 0) & (beside > 0)
        ones, others = here[meet].tolist(), beside[meet].tolist()
        lengths.update(zip(ones + others, others + ones, strict=True))
    return lengths


def _corner_degrees(instances: NDArray[np.int32]) -> dict[Pair, float]:
    """The mean angle that the first leaf fills at the ends of its border with the second."""
    a, b, c, d = instances[:-1, :-1], instances[:-1, 1:], instances[1:, 1:], instances[1:, :-1]
    changes = sum((one != other).view(np.uint8) for one, other in ((a, b), (b, c), (c, d), (d, a)))
    rows, cols = np.divmod(np.flatnonzero(changes >= 3), a.shape[1])
    meeting = np.stack([block[rows, cols] for block in (a, b, c, d)], axis=1)
    circles = (cols + 0.5 + 1j * (rows + 0.5))[:, None] + _CIRCLES
    places = circles.imag.round().astype(int), circles.real.round().astype(int)
    around = instances.take(np.ravel_multi_index(places, instances.shape, mode="clip"))
    angles = defaultdict(list)
    for leaves, ids in zip(meeting.tolist(), around.tolist(), strict=True):
        for leaf, other in permutations(set(leaves) - {0}, 2):
            angles[leaf, other].append(360 * ids.count(leaf) / len(ids))
    return {pair: sum(found) / len(found) for pair, found in angles.items()}


def _cells_in_hulls(instances: NDArray[np.int32], leaves: set[int]) -> Counter[Pair]:
    """How many cells of the second leaf lie in the convex hull of the first, which is one of `leaves`."""
    boxes = boxes_of(instances)
    cells: Counter[Pair] = Counter()
    for leaf in leaves:
        nearby = instances[boxes[leaf].slices]
        hull = (nearby == leaf).view(np.uint8)
        rims, _ = cv2.findContours(hull, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(rims)), 1)
        counts = np.bincount(nearby[hull.view(np.bool_)])
        for other in np.flatnonzero(counts).tolist():
            cells[leaf, other] = int(counts[other])
    return cells

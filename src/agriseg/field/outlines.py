"""Exact polygons around labelled pixels, several times faster than GDAL's polygonizer and always valid.

An outline turns only where four pixels form a corner. In reading order, the corners pair up into the
outline's horizontal edges; in column order, into its vertical ones. Rings follow from the two pairings.
"""

from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray


def outlines(labels: NDArray[np.int32], top: int = 0, left: int = 0) -> NDArray[np.object_]:
    """One polygon for each of the labels 1 to N (H, W), with x = `left` + column and y = `top` + row.

    Each label must be one 4-connected region, and no two may share an edge.
    """
    padded = np.asarray(cv2.copyMakeBorder(labels, 1, 1, 1, 1, cv2.BORDER_CONSTANT), np.int32)
    rows, cols, goes_down = _corners(padded)
    if not rows.size:
        return np.empty(0, object)
    vertical_partner = np.empty(rows.size, np.intp)
    by_column = np.argsort((cols * len(padded) + rows) * 2 + goes_down)
    vertical_partner[by_column] = by_column[np.arange(rows.size) ^ 1]

    # Edge k joins corners 2k and 2k + 1. It runs rightwards if its region lies below: rings have one sense.
    below, above = padded[rows[::2] + 1, cols[::2] + 1], padded[rows[::2], cols[::2] + 1]
    starts = np.arange(0, rows.size, 2) + (below == 0)
    edges, rings = _follow(vertical_partner[starts ^ 1] // 2)
    corners = np.column_stack([starts[edges], starts[edges] ^ 1]).ravel()
    closed = shapely.linearrings(
        np.column_stack([cols[corners] + left, rows[corners] + top]), indices=np.repeat(rings, 2)
    )

    # A region's first ring holds its topmost edge, and so is its shell.
    owners = (below + above)[edges[np.flatnonzero(np.diff(rings, prepend=-1))]] - 1
    order = np.argsort(owners, kind="stable")
    return np.asarray(shapely.polygons(closed[order], indices=owners[order]))


def _corners(padded: NDArray[np.int32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Rows and columns of the corners in reading order, and whether each one's vertical edge goes down."""
    inside = padded > 0
    changes = inside[:, :-1] != inside[:, 1:]
    turns = (changes[:-1] != changes[1:]) | (changes[:-1] & (inside[:-1, :-1] != inside[1:, :-1]))
    rows, cols = np.divmod(np.flatnonzero(turns), turns.shape[1])
    # Where pixels meet only at a point there are two corners: the first's edge goes left, the second's right.
    counts = 1 + (changes[rows, cols] & changes[rows + 1, cols])
    rows, cols, is_double = (np.repeat(each, counts) for each in (rows, cols, counts == 2))
    north_west, north_east = padded[rows, cols], padded[rows, cols + 1]
    south_west, south_east = padded[rows + 1, cols], padded[rows + 1, cols + 1]
    # There, a ring bends around its own pixel, unless both are its region's: it would then touch itself.
    left_goes_down = np.where(north_west > 0, north_west == south_east, north_east != south_west)
    goes_right = np.arange(rows.size) % 2 == 0
    return rows, cols, np.where(is_double, left_goes_down != goes_right, south_west != south_east)


def _follow(successors: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Split a permutation into cycles: its members in walking order, and each one's cycle number."""
    following = successors.tolist()
    order: list[int] = []
    ends = []
    for edge in range(len(following)):
        if following[edge] < 0:
            continue
        while (after := following[edge]) >= 0:
            order.append(edge)
            following[edge] = -1
            edge = after
        ends.append(len(order))
    return np.array(order), np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

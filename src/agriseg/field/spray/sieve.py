"""Leaving out small patches, judged by their whole size however many windows they cross."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window


class Sieve:
    """`add` a mask's windows row by row, and then ask what to `keep` of each.

    It remembers only the patches that touch a window's edge, by ids from 1. As in patches.gpkg, pixels belong
    together if they share an edge.
    """

    def __init__(self, grid: Grid, least_m2: float) -> None:
        self._grid, self._least_m2 = grid, least_m2 * (1 - 1e-9)  # A patch of just that size stays.
        self._ids: dict[Window, slice] = {}
        self._next_id = 1
        self._areas_m2: list[NDArray[np.float64]] = [np.zeros(1)]
        self._links: list[NDArray[np.int64]] = []
        self._above, self._beside = np.zeros(grid.width, np.int64), np.zeros(0, np.int64)

    def add(self, window: Window, mask: NDArray[np.bool_]) -> None:
        labels, areas_m2, on_edge = self._patches(window, mask)
        first, self._next_id = self._next_id, self._next_id + len(on_edge)
        self._ids[window] = slice(first, self._next_id)
        self._areas_m2.append(areas_m2[on_edge])
        ids = np.zeros(len(areas_m2), np.int64)
        ids[on_edge] = np.arange(first, self._next_id)
        cols = window.slices[1]
        self._link(ids[labels[0]], self._above[cols])
        if window.col:
            self._link(ids[labels[:, 0]], self._beside)
        self._above[cols], self._beside = ids[labels[-1]], ids[labels[:, -1]]

    def keep(self, window: Window, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The same mask as was added for this window, without its small patches."""
        labels, areas_m2, on_edge = self._patches(window, mask)
        areas_m2[on_edge] = self._whole_areas_m2[self._ids[window]]
        kept = mask.copy()
        kept[mask] = (areas_m2 >= self._least_m2)[labels[mask]]
        return kept

    def _link(self, own: NDArray[np.int64], facing: NDArray[np.int64]) -> None:
        pairs = np.stack([own, facing])
        self._links.append(np.unique(pairs[:, pairs.all(axis=0)], axis=1))

    @cached_property
    def _whole_areas_m2(self) -> NDArray[np.float64]:
        """For each id, the area of the patch that it is part of."""
        patch = _lowest_linked(np.concatenate(self._links, axis=1), self._next_id)
        return np.asarray(np.bincount(patch, np.concatenate(self._areas_m2))[patch], float)

    def _patches(
        self, window: Window, mask: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.int32]]:
        """Labels (H, W), each label's area, and the labels on the window's edge."""
        count, found = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        labels = np.asarray(found, np.int32)
        rim = np.unique(np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]))
        pixel_m2 = self._grid.pixel_areas_m2(window.row + window.height / 2, window.col + window.width / 2)
        return labels, np.bincount(labels[mask], minlength=count) * np.asarray(pixel_m2), rim[rim > 0]


def _lowest_linked(links: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """For each id, the lowest one that any chain of `links` (2, N) joins it to."""
    lowest = np.arange(count)
    while True:
        ends = lowest[links]
        if (ends[0] == ends[1]).all():
            return lowest
        np.minimum.at(lowest, ends.max(axis=0), ends.min(axis=0))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]

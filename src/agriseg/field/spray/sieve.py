"""Leaving out small patches, judged by their whole size however many windows they cross."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window


class Sieve:
    """Reads a mask once, row by row, and remembers only the patches that touch a window's edge.

    As in patches.gpkg, pixels belong together if they share an edge.
    """

    def __init__(
        self, masks: Iterable[tuple[Window, NDArray[np.bool_]]], grid: Grid, least_m2: float
    ) -> None:
        self._grid, self._least_m2 = grid, least_m2 * (1 - 1e-9)  # A patch of just that size stays.
        self._first_ids: dict[Window, int] = {}
        areas_m2, links, count = [np.zeros(1)], [np.zeros((2, 0), np.int64)], 1
        above = np.zeros(grid.width, np.int64)
        for window, mask in masks:
            if window.col == 0:
                beside = np.zeros(window.height, np.int64)
            labels, own_areas_m2, on_edge = self._patches(window, mask)
            ids = np.zeros(len(own_areas_m2), np.int64)
            ids[on_edge] = count + np.arange(len(on_edge))
            self._first_ids[window] = count
            count += len(on_edge)
            areas_m2.append(own_areas_m2[on_edge])
            cols = window.slices[1]
            facing = np.hstack([[ids[labels[0]], above[cols]], [ids[labels[:, 0]], beside]])
            links.append(np.unique(facing[:, facing.all(axis=0)], axis=1))
            above[cols], beside = ids[labels[-1]], ids[labels[:, -1]]
        patch = _lowest_linked(np.concatenate(links, axis=1), count)
        self._whole_areas_m2 = np.bincount(patch, np.concatenate(areas_m2))[patch]

    def keep(self, window: Window, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The same mask as was read for this window, without its small patches."""
        labels, areas_m2, on_edge = self._patches(window, mask)
        areas_m2[on_edge] = self._whole_areas_m2[self._first_ids[window] :][: len(on_edge)]
        kept = mask.copy()
        kept[mask] = (areas_m2 >= self._least_m2)[labels[mask]]
        return kept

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
    while np.not_equal(*(ends := lowest[links])).any():
        np.minimum.at(lowest, ends.max(axis=0), ends.min(axis=0))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
    return lowest

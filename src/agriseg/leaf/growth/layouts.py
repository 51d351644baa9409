"""Where a photo's leaves lie, on a lattice just fine enough to tell how they overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.mask_files import open_mask
from agriseg.datasets.names import is_number
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.leaf.growth.sightings import Sighting

type Points = NDArray[np.complex128]
"""Pixels as x + iy, which a product turns."""
type Lattice = NDArray[np.int32]

_FEWEST_POINTS, _POINTS_PER_LEAF = 6000, 200
_LARGEST_DISC_LATTICE = 1024
_MASK_IDS = 2**16


@dataclass(frozen=True)
class Layout:
    """`ids` counts the leaves from 1, at every `step_px`th pixel. `points` are each leaf's among those."""

    ids: Lattice
    step_px: int
    points: list[Points]
    areas_px: NDArray[np.float64]
    centres: Points

    def ids_at(self, points: Points) -> Lattice:
        rows, cols = (np.rint(axis / self.step_px) for axis in (points.imag, points.real))
        height, width = self.ids.shape
        inside = (rows >= 0) & (cols >= 0) & (rows < height) & (cols < width)
        cells = np.where(inside, rows * width + cols, 0).astype(np.intp)
        return np.asarray(np.where(inside, self.ids.take(cells), 0))


def lay_out(leaves: Sequence[Sighting]) -> Layout:
    first = leaves[0].photo
    if other := next((leaf.photo for leaf in leaves if leaf.photo != first), None):
        raise InputError(f"{first} and {other} show one plant at one time. Tell them apart by camera.")
    mask = next((leaf.mask for leaf in leaves if leaf.mask), None)
    ids, step_px = _from_mask(mask, leaves) if mask else _from_discs(leaves)
    cells = np.flatnonzero(ids > 0)
    owners = ids.take(cells)
    rows, cols = np.divmod(cells[np.argsort(owners, kind="stable")], ids.shape[1])
    ends = np.bincount(owners, minlength=len(leaves))[: len(leaves)].cumsum()
    _, *found = np.split((cols + 1j * rows) * step_px, ends)
    points, areas_px = [], []
    for leaf, own in zip(leaves, found, strict=True):
        # Without a point, it is a speck that the lattice missed, or a row that someone added.
        points.append(own if own.size else np.array([complex(*leaf.centre_px or (0, 0))]))
        areas_px.append(leaf.area_px or len(points[-1]) * step_px**2)
    return Layout(ids, step_px, points, np.array(areas_px, float), np.array([own.mean() for own in points]))


def _step_px(area_px: float, leaf_count: int) -> int:
    return max(1, int(math.sqrt(area_px / max(_FEWEST_POINTS, _POINTS_PER_LEAF * leaf_count))))


def _from_mask(path: Path, leaves: Sequence[Sighting]) -> tuple[Lattice, int]:
    if not path.is_file():
        raise InputError(
            f"{path}: this mask is missing. Keep the table beside its masks, delete its mask column to "
            "follow leaves by position alone, or pass --ids-from-table."
        )
    mask = open_mask(path)
    ids = np.zeros(_MASK_IDS, np.int32)
    for index, leaf in enumerate(leaves, start=1):
        if mask.kind == "colour" or not is_number(leaf.number) or not 0 < int(leaf.number) < _MASK_IDS:
            raise InputError(f"{path}: there is no leaf '{leaf.number}' in it. Pass --ids-from-table.")
        ids[int(leaf.number)] = index
    numbers = mask.read(Window(0, 0, mask.height, mask.width))
    # The table may list only some of the mask's leaves.
    area_px = sum(leaf.area_px or 0 for leaf in leaves) or int(np.count_nonzero(numbers))
    step_px = _step_px(area_px, len(leaves))
    return ids.take(numbers[::step_px, ::step_px], mode="clip"), step_px


def _from_discs(leaves: Sequence[Sighting]) -> tuple[Lattice, int]:
    """Without masks, each leaf is a disc of its area at its centre."""
    centres = np.array([leaf.centre_px for leaf in leaves]).clip(min=0)
    areas_px = np.array([leaf.area_px for leaf in leaves])
    radii = np.sqrt(areas_px / np.pi)
    reach = (centres + radii[:, None]).max(axis=0)
    step_px = max(_step_px(areas_px.sum(), len(leaves)), math.ceil(reach.max() / _LARGEST_DISC_LATTICE))
    width, height = (math.ceil(side / step_px) + 1 for side in reach)
    ids = np.zeros((height, width), np.int32)
    for index in np.argsort(-radii).tolist():
        x, y, radius = (round(length / step_px) for length in (*centres[index], radii[index]))
        cv2.circle(ids, (x, y), radius, (index + 1,), cv2.FILLED)
    return ids, step_px

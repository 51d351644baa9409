"""Crop against weed, weighed by the rows. The network sees about two metres; rows run much farther.

Tiles only propose directions and spacings. Whether a place lies in such rows, and where, is a smooth function
of the plants around it, so that the result hardly depends on where tiles and windows fall.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.prepare import resize, shrunk
from agriseg.models.rows import CELL_M, CROP, SOIL, TILE_CELLS, WEED, Rows, find_rows

Plane = NDArray[np.float32]

# The log odds of crop against weed are a sum with these weights.
NETWORK_WEIGHT = 0.5
ON_ROW_WEIGHT = 4.5
WITHOUT_ROWS = -3.5

_COARSE_CELLS = 4
"""What varies slowly is worked out on a grid this much coarser."""
_ALONG_M, _ACROSS_ROWS, _AROUND_M = 1.0, 1.0, 1.5
"""Standard deviations of the neighbourhoods that place a row, and of that which tells if there are any."""
_CHANCE_ORDER = 0.3
"""Taken off the order, over the number of squares of one row spacing that it was measured on."""
_CLEAR_ORDER = 0.2
"""From here on, a place is taken to have rows."""
_SAME_WAVE = 0.7 / TILE_CELLS
_LITTLE_IMAGED, _ENOUGH_IMAGED = 0.45, 0.6
"""Imagery that fills no neighbourhood, such as a scene under 3 m across, may hide its rows."""
_OPEN_COVER, _CLOSED_COVER = 0.3, 0.7
"""So may a canopy that has closed over them."""


@dataclass(frozen=True)
class _Fit:
    """How plants follow one set of rows.

    `order` (coarse) is the share of their pattern, at that spacing, that lies in the rows.
    `on_row` is 1 on a thin row, -1 between rows, and 0 beyond their ends.
    """

    order: Plane
    on_row: Plane


def weigh_by_rows(logits: Plane, valid: NDArray[np.bool_], pixel_m: float) -> Plane:
    """Revised logits (3, H, W), in which soil stays soil. `valid` covers the same ground at any size."""
    cells = shrunk(logits.shape[1], logits.shape[2], (CELL_M / pixel_m, CELL_M / pixel_m))
    plant, imaged = np.maximum(logits[CROP], logits[WEED]), resize(valid.astype(np.float32), cells)
    cover = resize((plant > logits[SOIL]).astype(np.float32), cells) * imaged
    odds = NETWORK_WEIGHT * (logits[CROP] - logits[WEED]) + resize(_row_evidence(cover, imaged), plant.shape)
    return np.stack([logits[SOIL], plant + np.minimum(odds, 0), plant - np.maximum(odds, 0)])


def _row_evidence(cover: Plane, imaged: Plane) -> Plane:
    """Log odds of crop: high on a row, low between rows and on open ground without any."""
    size = cover.shape[0], cover.shape[1]
    seen = np.maximum(_around(imaged), 0.05)
    on_row, weights = np.zeros_like(cover), np.full_like(cover, 1e-9)
    order = np.zeros_like(seen)
    for rows in _proposed_rows(cover):
        fit = _fit(rows, cover, imaged, seen)
        weight = resize(np.square(np.square(fit.order)), size)
        on_row += weight * fit.on_row
        weights += weight
        order = np.maximum(order, fit.order)
    without_rows = (
        np.interp(order, (0, _CLEAR_ORDER), (WITHOUT_ROWS, 0))
        * np.interp(_around(cover) / seen, (_OPEN_COVER, _CLOSED_COVER), (1, 0))
        * np.interp(seen.max(), (_LITTLE_IMAGED, _ENOUGH_IMAGED), (0, 1))
    )
    return np.asarray(ON_ROW_WEIGHT * on_row / weights + resize(without_rows.astype(np.float32), size))


def _proposed_rows(cover: Plane) -> Iterator[Rows]:
    """The rows that any of overlapping tiles shows, with those that are alike averaged."""
    half = TILE_CELLS // 2
    padded = np.pad(cover, (half, TILE_CELLS))
    groups: list[list[complex]] = []
    for top in range(0, cover.shape[0] + half, half):
        for left in range(0, cover.shape[1] + half, half):
            if rows := find_rows(padded[top : top + TILE_CELLS, left : left + TILE_CELLS]):
                _add_to_its_like(rows.wave, groups)
    return (Rows(sum(group) / len(group)) for group in groups)


def _add_to_its_like(wave: complex, groups: list[list[complex]]) -> None:
    for group in groups:
        for either_way in (wave, -wave):
            if abs(either_way - sum(group) / len(group)) < _SAME_WAVE:
                group.append(either_way)
                return
    groups.append([wave])


def _fit(rows: Rows, cover: Plane, imaged: Plane, seen: Plane) -> _Fit:
    size = cover.shape[0], cover.shape[1]
    down, across = (
        np.exp(2j * np.pi * frequency * np.arange(side)).astype(np.complex64)
        for frequency, side in zip((rows.wave.imag, rows.wave.real), size, strict=True)
    )
    wave = np.outer(down, across)
    phases = wave.real, wave.imag
    # Only detail near the rows' spacing counts: neither leaves nor whole patches.
    fine, broad = (cv2.GaussianBlur(cover, (0, 0), share / abs(rows.wave)) for share in (0.12, 0.4))
    pattern = (fine - broad) * imaged
    in_rows = 2 * sum(np.square(_around(pattern * phase)) for phase in phases) / seen
    by_chance = _CHANCE_ORDER * (rows.spacing_m / _AROUND_M) ** 2 / seen
    order = np.maximum(in_rows / (_around(np.square(pattern)) + 1e-5 * seen) - by_chance, 0)
    kernel = _along_rows(rows)
    plants = _filtered(cover, kernel) + 0.004
    on_row = sum(phase * resize(_filtered(cover * phase, kernel) / plants, size) for phase in phases)
    return _Fit(order, np.asarray(on_row, np.float32))


def _along_rows(rows: Rows) -> Plane:
    """A Gaussian kernel for the coarse grid, drawn out along the rows."""
    step_m, across_m = _COARSE_CELLS * CELL_M, _ACROSS_ROWS * rows.spacing_m
    reach = math.ceil(3.5 * max(_ALONG_M, across_m) / step_m)
    steps_m = np.arange(-reach, reach + 1) * step_m
    turned = (steps_m + 1j * steps_m[:, None]) * rows.across.conjugate()
    kernel = np.exp(-((turned.real / across_m) ** 2 + (turned.imag / _ALONG_M) ** 2) / 2)
    return np.asarray(kernel / kernel.sum(), np.float32)


def _filtered(plane: Plane, kernel: Plane) -> Plane:
    return np.asarray(cv2.filter2D(_coarse(plane), -1, kernel, borderType=cv2.BORDER_CONSTANT), np.float32)


def _around(plane: Plane) -> Plane:
    """Each place's weighted mean, on the coarse grid. Ground beyond the plane counts as 0."""
    deviation = _AROUND_M / (_COARSE_CELLS * CELL_M)
    blurred = cv2.GaussianBlur(_coarse(plane), (0, 0), deviation, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(blurred, np.float32)


def _coarse(plane: Plane) -> Plane:
    return resize(plane, shrunk(plane.shape[0], plane.shape[1], (_COARSE_CELLS, _COARSE_CELLS)))

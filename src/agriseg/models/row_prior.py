"""Crop against weed, weighed by the rows. The network sees about two metres; rows run much farther."""

import numpy as np
from numpy.typing import NDArray

from agriseg.models.prepare import resize, shrunk
from agriseg.models.rows import CELL_M, CROP, SOIL, TILE_CELLS, WEED, Rows, find_rows, tile_waves

Plane = NDArray[np.float32]

# The log odds of crop against weed are a sum with these weights.
NETWORK_WEIGHT = 0.5
ON_ROW_WEIGHT = 4.5
WITHOUT_ROWS = -3.5

_HALF = TILE_CELLS // 2
_FADE = np.outer(*[np.sin(np.pi * (np.arange(TILE_CELLS) + 0.5) / TILE_CELLS) ** 2] * 2).astype(np.float32)
_ALONG_CELLS = 1.0 / CELL_M
_ACROSS_ROWS = 1.0
"""How far a place's neighbourhood reaches, as standard deviations."""
_LEAST_IMAGED = 0.35
"""A tile with less imagery may hide its rows, and is no evidence that there are none."""
_OPEN_COVER, _CLOSED_COVER = 0.3, 0.7
"""Nor is a canopy that has closed over them."""


def weigh_by_rows(logits: Plane, valid: NDArray[np.bool_], pixel_m: float) -> Plane:
    """Revised logits (3, H, W), in which soil stays soil. `valid` covers the same ground at any size."""
    cells = shrunk(logits.shape[1], logits.shape[2], (CELL_M / pixel_m, CELL_M / pixel_m))
    plant, imaged = np.maximum(logits[CROP], logits[WEED]), resize(valid.astype(np.float32), cells)
    cover = resize((plant > logits[SOIL]).astype(np.float32), cells) * imaged
    odds = NETWORK_WEIGHT * (logits[CROP] - logits[WEED]) + resize(_row_evidence(cover, imaged), plant.shape)
    return np.stack([logits[SOIL], plant + np.minimum(odds, 0), plant - np.maximum(odds, 0)])


def _row_evidence(cover: Plane, imaged: Plane) -> Plane:
    """What overlapping tiles say, faded into each other; 0 where none can tell."""
    height, width = cover.shape
    cover, imaged = (np.pad(plane, (_HALF, TILE_CELLS)) for plane in (cover, imaged))
    evidence, weight = np.zeros((2, *cover.shape), np.float32)
    for top in range(0, height + _HALF, _HALF):
        for left in range(0, width + _HALF, _HALF):
            tile = slice(top, top + TILE_CELLS), slice(left, left + TILE_CELLS)
            if rows := find_rows(cover[tile]):
                evidence[tile] += _FADE * _near_rows(cover[tile], rows)
            elif imaged[tile].mean() >= _LEAST_IMAGED:
                mean_cover = cover[tile].sum() / imaged[tile].sum()
                evidence[tile] += _FADE * np.interp(
                    mean_cover, (_OPEN_COVER, _CLOSED_COVER), (WITHOUT_ROWS, 0)
                )
            else:
                continue
            weight[tile] += _FADE
    return np.asarray(evidence / np.maximum(weight, 0.3))[_HALF : _HALF + height, _HALF : _HALF + width]


def _near_rows(cover: Plane, rows: Rows) -> Plane:
    """Log odds of crop: high on a row, low between rows, and 0 beyond their ends."""
    waves = tile_waves() * rows.across.conjugate()
    across_cells = _ACROSS_ROWS / abs(rows.wave)
    spectrum = np.fft.fft2(cover) * _gaussian(waves.imag * _ALONG_CELLS)
    in_step = np.fft.ifft2(spectrum * _gaussian((waves.real - abs(rows.wave)) * across_cells))
    around = np.fft.ifft2(spectrum * _gaussian(waves.real * across_cells)).real + 0.004
    return np.asarray(ON_ROW_WEIGHT * in_step.real / around, np.float32)


def _gaussian(frequency: NDArray[np.floating]) -> Plane:
    """The spectrum of a Gaussian blur of width 1."""
    return np.asarray(np.exp(-2 * (np.pi * frequency) ** 2), np.float32)

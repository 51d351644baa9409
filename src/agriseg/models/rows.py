"""Crop rows in a map of plant cover: their direction and spacing, from the peak in its spectrum."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.prepare import resize

SOIL, CROP, WEED = range(3)
"""The classes of a model that needs rows."""

CELL_M = 0.04
"""The resolution at which rows are looked for."""
TILE_CELLS = 128
"""Rows are taken to be straight and evenly spaced within a tile of this side, about 5 m."""
NARROWEST_M, WIDEST_M = 0.28, 1.6

_LEAST_COVER = 0.002
_LEAST_DEPTH = 0.12
"""How deeply the cover must rise and fall across the rows, from 0 (even) to 1 (thin lines on bare soil)."""
_LEAST_PROMINENCE = 18.0
"""The peak's power over that of the same spacing in other directions. Scattered plants reach about 10."""
_LEAST_SHARPNESS = 3.0
"""The peak's power over that of other spacings in the same direction. A single strip of weeds gives 1."""

_ENOUGH_TILES_WITH_ROWS = 3
_MOST_GROWN_TILES, _MOST_TILES = 16, 48
_LEAST_GROWN_COVER = 0.005
_LEAST_SHARE_WITH_ROWS = 1 / 3
"""Of the tiles that have plants. Headlands have no rows; a strip of maize beside cereals is too little."""

_WAVES = (np.fft.fftfreq(TILE_CELLS) + 1j * np.fft.fftfreq(TILE_CELLS)[:, None]).astype(np.complex64)
"""The wave of each bin of a tile's spectrum."""
_FREQUENCIES = np.abs(_WAVES)
_PEAK_WEIGHTS = _FREQUENCIES * (_FREQUENCIES >= CELL_M / WIDEST_M) * (_FREQUENCIES <= CELL_M / NARROWEST_M)
"""Only possible spacings count, and wide ones less: patches of weeds put most of their power into those."""


@dataclass(frozen=True)
class Rows:
    """Parallel rows. `wave` points across them, as column + i row; its length is rows per cell."""

    wave: complex

    @property
    def spacing_m(self) -> float:
        return CELL_M / abs(self.wave)

    @property
    def across(self) -> complex:
        return self.wave / abs(self.wave)


def grow_in_rows(tiles: Iterable[NDArray[np.bool_]], pixel_sides_m: tuple[float, float]) -> bool:
    """Judge a field by the plants in tiles of up to TILE_CELLS. One with rows is known after a few."""
    grown = with_rows = 0
    for plants in islice(tiles, _MOST_TILES):
        cells = np.rint(np.multiply(plants.shape, pixel_sides_m) / CELL_M).clip(1, TILE_CELLS)
        cover = resize(plants.astype(np.float32), (int(cells[0]), int(cells[1])))
        has_rows = find_rows(cover) is not None
        with_rows += has_rows
        grown += has_rows or bool(cover.mean() >= _LEAST_GROWN_COVER)
        if with_rows >= max(_ENOUGH_TILES_WITH_ROWS, grown / 2) or grown == _MOST_GROWN_TILES:
            break
    return with_rows >= max(1, _LEAST_SHARE_WITH_ROWS * grown)


def find_rows(cover: NDArray[np.float32]) -> Rows | None:
    """The rows in a tile of plant cover, from 0 to 1, of at most TILE_CELLS a side; None if it shows none."""
    taper = _taper(*cover.shape)
    total = float((cover * taper).sum())
    mean = total / float(taper.sum())
    if mean < _LEAST_COVER:
        return None
    power = _power((cover - mean) * taper)
    strongest = _refined(power, complex(_WAVES.flat[np.argmax(power * _PEAK_WEIGHTS)]))
    least_power = max(0.4 * _at(power, strongest), (_LEAST_DEPTH * total) ** 2)
    # Thin rows have overtones as strong as their own spacing.
    for wave in (strongest / overtone for overtone in range(int(abs(strongest) * WIDEST_M / CELL_M), 0, -1)):
        if _at(power, wave) > least_power and _stands_out(power, wave):
            return Rows(wave)
    return None


def _stands_out(power: NDArray[np.float32], wave: complex) -> bool:
    ring = float(np.median(power[np.abs(_FREQUENCIES - abs(wave)) < 1 / TILE_CELLS]))
    between = (_at(power, wave * 0.5) + _at(power, wave * 1.5)) / 2
    return _at(power, wave) > max(_LEAST_PROMINENCE * ring, _LEAST_SHARPNESS * between)


@lru_cache(maxsize=8)
def _taper(height: int, width: int) -> NDArray[np.float32]:
    return np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]).astype(np.float32)


def _power(pattern: NDArray[np.float32]) -> NDArray[np.float32]:
    tile = np.zeros((TILE_CELLS, TILE_CELLS), np.float32)
    tile[: pattern.shape[0], : pattern.shape[1]] = pattern
    spectrum = np.square(cv2.dft(tile, flags=cv2.DFT_COMPLEX_OUTPUT))
    return np.asarray(spectrum[..., 0] + spectrum[..., 1] + 1e-9, np.float32)


def _at(power: NDArray[np.float32], wave: complex) -> float:
    return float(power[round(wave.imag * TILE_CELLS), round(wave.real * TILE_CELLS)])


def _refined(power: NDArray[np.float32], wave: complex) -> complex:
    """The centre of a peak, between the bins."""
    steps = np.arange(-1, 2) / TILE_CELLS
    around = wave + (steps + 1j * steps[:, None]).ravel()
    return complex(np.average(around, weights=[_at(power, near) for near in around]))

"""A fixed sample of an image, for what must be known before a pass over it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Imagery, Window, tile

_CELLS_PER_SIDE = 12
_CELL_PX = 48
_SMALL_SIDE_PX = 1024
_ENOUGH_PIXELS = 4_000


def lattice(height: int, width: int, per_side: int) -> list[Window]:
    """Small windows spread evenly over an image, or the whole of a small one."""
    if height * width <= _SMALL_SIDE_PX**2:
        return [Window(0, 0, height, width)]
    tall, wide = min(_CELL_PX, height), min(_CELL_PX, width)
    shares = [(cell + 0.5) / per_side for cell in range(per_side)]
    return [
        Window(int(down * (height - tall)), int(across * (width - wide)), tall, wide)
        for down in shares
        for across in shares
    ]


def lattice_values(imagery: Imagery, bands: Sequence[str]) -> NDArray[Any]:
    """Valid values (C, N) on a fixed lattice. A mostly empty image is searched throughout."""
    height, width = imagery.height, imagery.width
    if height * width > _SMALL_SIDE_PX**2:
        values = _valid_values(imagery, bands, lattice(height, width, _CELLS_PER_SIDE), step=2)
        if values.shape[1] >= _ENOUGH_PIXELS:
            return values
    return _valid_values(imagery, bands, list(tile(height, width, _SMALL_SIDE_PX)), step=None)


def _valid_values(
    imagery: Imagery, bands: Sequence[str], windows: list[Window], step: int | None
) -> NDArray[Any]:
    found = []
    for window in windows:
        pixels = imagery.read(window, bands)
        every = step or max(1, math.isqrt(np.count_nonzero(pixels.valid) // _ENOUGH_PIXELS))
        found.append(pixels.values[:, ::every, ::every][:, pixels.valid[::every, ::every]])
    return np.concatenate(found, axis=1)

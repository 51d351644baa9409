"""Whether near-infrared and visible bands, which come from separate lenses, line up."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.bands import VISIBLE
from agriseg.imagery.pixels import Imagery, Window
from agriseg.imagery.units import format_length

TOLERATED_SHIFT_PX = 1.5
_SIDE_PX = 128
_PER_SIDE = (2, 5)
"""Views along each side of a small image, and of a large one."""
_CLEAR_PEAK = 0.3


def band_shift_px(imagery: Imagery) -> float | None:
    """How far NIR typically lies from the visible band furthest off. None if there is nothing to match."""
    visible = [band for band in imagery.bands if band in VISIBLE]
    if not visible or "nir" not in imagery.bands or min(imagery.height, imagery.width) < _SIDE_PX:
        return None
    rows, cols = _view_starts(imagery.height), _view_starts(imagery.width)
    reads = (
        imagery.read(Window(row, col, _SIDE_PX, _SIDE_PX), ["nir", *visible]) for row in rows for col in cols
    )
    views = [
        [_edges(band) for band in pixels.values]
        for pixels in reads
        if pixels.valid.all() and pixels.values.any(axis=(1, 2)).all()
    ]
    shifts = [_typical_shift([(view[0], view[band + 1]) for view in views]) for band in range(len(visible))]
    return max((shift for shift in shifts if shift is not None), default=None)


def _view_starts(length: int) -> list[int]:
    count = np.clip(length // (2 * _SIDE_PX), *_PER_SIDE)
    return sorted(set(np.linspace(0, length - _SIDE_PX, count + 2, dtype=int)[1:-1].tolist()))


def _typical_shift(pairs: list[tuple[NDArray[Any], NDArray[Any]]]) -> float | None:
    taper = cv2.createHanningWindow((_SIDE_PX, _SIDE_PX), cv2.CV_32F)
    # OpenCV tapers its arguments in place.
    matches = [cv2.phaseCorrelate(first.copy(), second.copy(), taper) for first, second in pairs]
    clear = [np.hypot(shift[0], shift[1]) for shift, peak in matches if peak > _CLEAR_PEAK]
    return float(np.median(clear)) if clear and len(clear) >= len(pairs) / 3 else None


def _edges(band: NDArray[Any]) -> NDArray[Any]:
    """Plants are bright in one band and dark in the other, but their outlines are the same."""
    plane = band.astype(np.float32) / np.float32(np.abs(band).max())
    strength = cv2.magnitude(cv2.Sobel(plane, cv2.CV_32F, 1, 0), cv2.Sobel(plane, cv2.CV_32F, 0, 1))
    return np.asarray(strength - strength.mean())


def registration_problem(imagery: Imagery) -> str | None:
    shift_px = band_shift_px(imagery)
    if shift_px is None or shift_px <= TOLERATED_SHIFT_PX:
        return None
    on_ground = f" ({format_length(shift_px * imagery.gsd_m)})" if imagery.gsd_m else ""
    return (
        f"The NIR band lies about {shift_px:.1f} px{on_ground} off the visible bands, "
        "which blurs small plants and distorts indices. Stitch the mosaic again with band alignment on."
    )

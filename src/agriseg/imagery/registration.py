"""Whether near-infrared and visible bands, which come from separate lenses, line up."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.ground import format_length
from agriseg.imagery.pixels import Imagery, Window

TOLERATED_SHIFT_PX = 1.5
_SIDE_PX = 128
_PER_SIDE = 5
_CLEAR_PEAK = 0.15


def band_shift_px(imagery: Imagery) -> float | None:
    """How far NIR typically lies from a visible band. None without both, or without detail to match."""
    visible = next((band for band in ("red", "green", "blue") if band in imagery.bands), None)
    if visible is None or "nir" not in imagery.bands or min(imagery.height, imagery.width) < _SIDE_PX:
        return None
    rows, cols = (
        np.unique(np.linspace(0, size - _SIDE_PX, _PER_SIDE + 2, dtype=int)[1:-1]).tolist()
        for size in (imagery.height, imagery.width)
    )
    taper = cv2.createHanningWindow((_SIDE_PX, _SIDE_PX), cv2.CV_32F)
    shifts = []
    for window in (Window(row, col, _SIDE_PX, _SIDE_PX) for row in rows for col in cols):
        pixels = imagery.read(window, (visible, "nir"))
        if pixels.valid.all() and np.ptp(pixels.values, axis=(1, 2)).all():
            shift, peak = cv2.phaseCorrelate(_edges(pixels.values[0]), _edges(pixels.values[1]), taper)
            if peak > _CLEAR_PEAK:
                shifts.append(np.hypot(*shift))
    return float(np.median(shifts)) if shifts else None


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
        f"The NIR band lies about {shift_px:.1f} px{on_ground} off the visible bands, which blurs small plants "
        "and distorts indices. Stitch the mosaic again with band alignment on."
    )

"""What each band of an image is divided by, so that raw counts, reflectance and 8-bit values look alike."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.bands import VISIBLE
from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.pixels import Imagery, Window
from agriseg.models.card import Scaling

SCENE_LEVEL = 0.45
"""Where a scene's median is put: ImageNet's mean, which the encoders expect."""
FULL_SCALES = (1.0, 255.0, 10_000.0, 65_535.0)
PLAUSIBLE_RATIO = 4.0


def band_divisors(scaling: Scaling, imagery: Imagery, bands: Sequence[str]) -> dict[str, float]:
    """For each band, the value that becomes 1. It depends on the whole image alone, never on a window."""
    if scaling.kind == "fixed" and scaling.full_scale == 255 and _is_8_bit(imagery, bands):
        return dict.fromkeys(bands, 255.0)
    values = lattice_values(imagery, bands)
    if values.size == 0:
        return dict.fromkeys(bands, 1.0)
    # A gain alone, one for all visible bands: colours stay, and bare soil is never stretched into plants.
    divisors = {}
    visible = [band for band in bands if band in VISIBLE]
    for band, own_values in zip(bands, values, strict=True):
        alike = values[[bands.index(other) for other in visible]] if band in visible else own_values[None]
        divisors[band] = (
            level(alike) / SCENE_LEVEL
            if scaling.kind == "scene"
            else _full_scale(scaling, alike, band, imagery)
        )
    return divisors


def level(values: NDArray[Any]) -> float:
    """The brightness of bands (C, N): the mean of their medians, without unmasked black borders."""
    lit = values[:, (values > 0).any(axis=0)]
    return max(float(np.median(lit, axis=1).mean()), 1e-6) if lit.size else 1.0


def possible_full_scales(values: NDArray[Any]) -> list[float]:
    """The usual values for white that are not far below the brightest of `values`, smallest first."""
    if values.dtype == np.uint8:
        return [255.0]
    brightest = float(np.quantile(values, 0.99))
    return [scale for scale in FULL_SCALES if brightest <= 1.5 * scale] or [brightest]


def _full_scale(scaling: Scaling, values: NDArray[Any], band: str, imagery: Imagery) -> float:
    expected = level(values) / scaling.typical_level
    mismatch = {scale: abs(math.log(scale / expected)) for scale in possible_full_scales(values)}
    for scale in (scaling.full_scale, min(mismatch, key=mismatch.__getitem__)):
        if mismatch.get(scale, math.inf) <= math.log(PLAUSIBLE_RATIO):
            return scale
    if scaling.full_scale in mismatch and expected < scaling.full_scale:
        return scaling.full_scale  # Dark, such as water, on the scale that the model knows.
    raise InputError(
        f"{imagery.path}: {band} values are around {level(values):.4g}, but the model was trained on values "
        f"around {scaling.typical_level * scaling.full_scale:.4g}. Export the image on that scale, "
        "or train a model on imagery like this."
    )


def _is_8_bit(imagery: Imagery, bands: Sequence[str]) -> bool:
    return bool(imagery.read(Window(0, 0, 1, 1), bands).values.dtype == np.uint8)

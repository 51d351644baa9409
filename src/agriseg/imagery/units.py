"""Lengths and areas as people write them."""

import re

import numpy as np

from agriseg.errors import InputError

M2_PER_HA = 10_000
_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048}


def parse_length_m(text: str) -> float:
    """Read a length such as `2cm`, `0.5 m` or `1,5cm`. The unit is required, except for zero."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+|\d+,\d{1,2}|0,\d+)\s*([a-z]*)(/px)?", text.strip().lower())
    if match:
        number = float(match[1].replace(",", "."))
        if match[2] in _METRES or (number == 0 and not match[2]):
            return number * _METRES.get(match[2], 0)
    raise InputError(
        f"{text!r} is not a length. Write a number and a unit ({', '.join(_METRES)}), such as 2cm."
    )


def format_length(length_m: float) -> str:
    return f"{length_m * 100:.3g} cm" if length_m < 1 else f"{length_m:.4g} m"


def format_area(area_ha: float, whole_ha: float = 0) -> str:
    """A part takes the unit of its whole, so that the two can be compared."""
    size, unit = (area_ha, "ha") if max(area_ha, whole_ha) >= 1 else (area_ha * M2_PER_HA, "m²")
    digits = np.format_float_positional(size, 4, fractional=False, trim="-")
    return f"{size:,.0f} {unit}" if size >= 1000 else f"{digits} {unit}"

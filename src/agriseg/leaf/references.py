"""Which scale the user asked for."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from agriseg.errors import InputError
from agriseg.imagery.units import parse_length_m
from agriseg.leaf.dots import find_dots
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.sheet import find_sheet
from agriseg.leaf.square import find_square

type ScaleFinder = Callable[[Pyramid], Scale | NoScale]
_SIZED_REFERENCES = {"dots": find_dots, "square": find_square}


def scale_finder(dpi: float | None, px_per_cm: float | None, scale: str | None) -> ScaleFinder:
    """Without any option the sheet is looked for. A file's own dpi tag is never read: cameras make it up."""
    if sum(option is not None for option in (dpi, px_per_cm, scale)) > 1:
        raise InputError("More than one scale was given. Choose one of --dpi, --px-per-cm and --scale.")
    if dpi is not None:
        return _stated("dpi", dpi, 2.54)
    if px_per_cm is not None:
        return _stated("px-per-cm", px_per_cm, 1)
    kind, _, side = (part.strip() for part in (scale or "sheet").lower().partition(":"))
    if kind == "sheet" and not side:
        return find_sheet
    if kind in _SIZED_REFERENCES and side and (side_cm := 100 * parse_length_m(side)) > 0:
        return partial(_SIZED_REFERENCES[kind], side_cm=side_cm)
    raise InputError(
        f"--scale {scale!r} is not understood. Write sheet, or dots or square with the length of a side, "
        "such as dots:17cm or square:2cm."
    )


def _stated(option: str, px_per_unit: float, unit_cm: float) -> ScaleFinder:
    if not 0 < px_per_unit < math.inf:
        raise InputError(f"--{option} {px_per_unit:g} is not a scale. Give a number above 0.")
    cm_per_px = unit_cm / px_per_unit
    return partial(_always, Scale(f"{option}:{px_per_unit:g}", np.diag([cm_per_px, cm_per_px, 1])))


def _always(scale: Scale, photo: Pyramid) -> Scale:
    """Unlike a lambda, it can travel to a cluster's worker."""
    return scale

"""Sentinel-2 reflectance. Products since baseline 04.00 add 1000 to it, which some hosts take off again."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agriseg.imagery.lattice import lattice_values

if TYPE_CHECKING:
    from agriseg.imagery.raster import Raster

_PRESET = "sentinel-2"
_STORED_AS = ("uint16", "int16", "uint32", "int32")
_FULL_SCALE, _OFFSET = 10_000, 1000
_DARKEST_WITH_OFFSET = 900
"""Atmospheric correction leaves water and shadow a little below zero reflectance."""


def calibrate_sentinel(rasters: Sequence[Raster], sensor: str | None) -> None:
    """Make a product's bands read as reflectance, taking the offset off only if it is still in their values.

    A product is known by the `sensor` preset, or by its processing baseline. Other rasters stay as they are.
    """
    rasters = [raster for raster in rasters if raster.bands and raster.dataset.dtypes[0] in _STORED_AS]
    baseline = _baseline(rasters[0]) if rasters else None
    if not rasters or (sensor != _PRESET and baseline is None):
        return
    for raster in rasters:
        raster.calibrate(1, 0, nodata=0)
    darkest = min(map(_darkest, rasters))
    if baseline is not None and baseline < 4:
        offset, reason = 0, f"processing baseline {baseline:.0f} has none"
    else:
        offset = _OFFSET if darkest >= _DARKEST_WITH_OFFSET else 0
        reason = f"the darkest pixels are near {darkest:.0f}"
    for raster in rasters:
        raster.calibrate(1 / _FULL_SCALE, -offset / _FULL_SCALE, nodata=0)
    rasters[0].notes.append(
        f"Sentinel-2's offset of {_OFFSET} was {'' if offset else 'not '}subtracted, because {reason}."
    )


def _darkest(raster: Raster) -> float:
    values = lattice_values(raster, raster.bands)
    return float(np.quantile(values, 0.001, axis=1).min()) if values.size else 0.0


def _baseline(raster: Raster) -> float | None:
    """From the file's tags, or from the product's name, such as S2B_MSIL2A_20220601T103629_N0400_R008."""
    found = re.fullmatch(r"(\d\d?)\.\d+", raster.tags.get("PROCESSING_BASELINE", ""))
    whole_path = raster.path.absolute() if isinstance(raster.path, Path) else raster.path
    found = found or re.search(r"_N(\d\d)\d\d_R", str(whole_path))
    return float(found[1]) if found else None

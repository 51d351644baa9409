"""Vegetation indices, from whichever bands the imagery has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.pixels import Imagery, Window

# Each is (n × first band − sum) / sum of its n bands: (NIR − R) / (NIR + R), (2G − R − B) / (G + R + B).
INDEX_BANDS = {"ndvi": ("nir", "red"), "ndre": ("nir", "rededge"), "exg": ("green", "red", "blue")}
_BRIGHTEST_REFLECTANCE = 2.0


@dataclass(frozen=True)
class Indices:
    """The indices that an image allows. Made by `choose_indices`.

    `sources` maps each one (ndvi, ndre, exg) to "reflectance" or "raw counts".
    `notes` tell the user why an index is left out although its bands are there.
    """

    sources: dict[str, str]
    notes: tuple[str, ...] = ()

    @property
    def bands(self) -> tuple[str, ...]:
        """The bands to read: pass them to `Segmentation` as `extra_bands`."""
        return tuple(dict.fromkeys(band for name in self.sources for band in INDEX_BANDS[name]))

    def compute(
        self, bands: Mapping[str, NDArray[Any]], valid: NDArray[np.bool_]
    ) -> dict[str, NDArray[np.float32]]:
        """Each index (H, W) from raw band values, with NaN where a pixel is not valid or is pure black.

        For a block's index rasters: `indices.compute(block.bands, block.classes != NODATA)`.
        """
        if not valid.any():
            return {name: np.full(valid.shape, np.nan, np.float32) for name in self.sources}
        # Calibration leaves shadows slightly negative, which would throw a ratio far out of range.
        light = {
            band: bands[band] if bands[band].dtype.kind == "u" else np.maximum(bands[band], 0)
            for band in self.bands
        }
        results, outside = {}, ~valid
        for name in self.sources:
            first, *others = (light[band] for band in INDEX_BANDS[name])
            index = first.astype(np.float32)  # Worked in place: fresh arrays cost more than the sums.
            for other in others:
                index += other
            with np.errstate(invalid="ignore"):
                np.divide(first, index, out=index)
            index *= 1 + len(others)
            index -= 1
            np.copyto(index, np.nan, where=outside)
            results[name] = index
        return results


def choose_indices(imagery: Imagery) -> Indices:
    """Find the indices whose bands `imagery` has, on one scale. Reads a few small samples of it."""
    possible = {name: bands for name, bands in INDEX_BANDS.items() if set(bands) <= set(imagery.bands)}
    needed = [band for band in imagery.bands if any(band in bands for bands in possible.values())]
    sample = dict(zip(needed, lattice_values(imagery, needed), strict=True)) if needed else {}
    is_8_bit = {band: imagery.read(Window(0, 0, 1, 1), [band]).values.dtype == np.uint8 for band in needed}
    sources, notes = {}, []
    for name, bands in possible.items():
        source = _source(np.array([sample[band] for band in bands], np.float32))
        if source and len({is_8_bit[band] for band in bands}) == 1:
            sources[name] = source
        else:
            notes.append(
                f"No {name.upper()} is given: its bands ({', '.join(bands)}) are on different scales."
            )
    return Indices(sources, tuple(notes))


def _source(values: NDArray[np.float32]) -> str | None:
    """What band values (C, N) are. None if they are on different scales, so that a ratio means nothing."""
    if not values.size:
        return "raw counts"
    brightest = np.percentile(values, 99, axis=1).max()
    dimmest = values.max(axis=1).min()
    # Stacking hides the bands' own types: one band stays within 1 or 255 while another goes far beyond.
    if any(dimmest <= top and brightest > 4 * top for top in (_BRIGHTEST_REFLECTANCE, 255)):
        return None
    is_fractional = np.any(values != np.round(values))
    return "reflectance" if is_fractional and brightest <= _BRIGHTEST_REFLECTANCE else "raw counts"

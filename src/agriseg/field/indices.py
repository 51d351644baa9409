"""Vegetation indices, from whichever bands the imagery has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Imagery
from agriseg.imagery.source import radiometry

# Each index is a weighted sum of its bands over their plain sum.
WEIGHTS = {
    "ndvi": {"nir": 1, "red": -1},
    "ndre": {"nir": 1, "rededge": -1},
    "exg": {"green": 2, "red": -1, "blue": -1},
}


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
        return tuple(dict.fromkeys(band for name in self.sources for band in WEIGHTS[name]))

    def compute(
        self, bands: Mapping[str, NDArray[Any]], valid: NDArray[np.bool_]
    ) -> dict[str, NDArray[np.float32]]:
        """Each index (H, W) from raw band values, with NaN where a pixel is not valid or is pure black.

        For a block's index rasters: `indices.compute(block.bands, block.classes != NODATA)`.
        """
        if not valid.any():
            return {name: np.full(valid.shape, np.nan, np.float32) for name in self.sources}
        # Calibration leaves shadows slightly negative, which would throw a ratio far out of range.
        light = {band: np.maximum(bands[band], 0, dtype=np.float32) for band in self.bands}
        results = {}
        for name in self.sources:
            index, total = np.zeros((2, *valid.shape), np.float32)
            for band, weight in WEIGHTS[name].items():
                index += light[band] * weight
                total += light[band]
            with np.errstate(invalid="ignore"):
                index /= total
            np.copyto(index, np.nan, where=~valid)
            results[name] = index
        return results


def choose_indices(imagery: Imagery) -> Indices:
    """Find the indices whose bands `imagery` has, on one scale. Reads a few small samples of it."""
    sources: dict[str, str] = {}
    notes = []
    for name, weights in WEIGHTS.items():
        if not weights.keys() <= set(imagery.bands):
            continue
        kind = radiometry(imagery, list(weights))
        if kind == "mixed":
            notes.append(
                f"No {name.upper()} is given: its bands ({', '.join(weights)}) are on different scales."
            )
        else:
            sources[name] = "raw counts" if kind == "counts" else kind
    return Indices(sources, tuple(notes))

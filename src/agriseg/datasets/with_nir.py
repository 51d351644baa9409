"""An image and its near-infrared band from another file, read as one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.bands import band_names
from agriseg.imagery.open import RASTER_SUFFIXES, open_imagery
from agriseg.imagery.photo import open_photo
from agriseg.imagery.pixels import Pixels, Window


class WithNir:
    def __init__(self, path: Path, nir_path: Path, bands: Sequence[str] | None, gsd_m: float | None) -> None:
        self._visible = open_imagery(path, bands and [b for b in band_names(bands) if b != "nir"], gsd_m)
        # Read as a photo, a 16-bit PNG would lose its depth.
        suffix = nir_path.suffix.lower()
        is_one_band = suffix in RASTER_SUFFIXES or (suffix == ".png" and open_photo(nir_path).is_grey)
        self._nir = open_imagery(nir_path, ["nir"] if is_one_band else ["nir", "-", "-"])
        self.path, self.height, self.width = path, self._visible.height, self._visible.width
        self.gsd_m, self.grid = self._visible.gsd_m, self._visible.grid
        self.bands = (*self._visible.bands, "nir")
        if (self._nir.height, self._nir.width) != (self.height, self.width):
            self.close()
            raise InputError(
                f"{nir_path}: it is {self._nir.width}×{self._nir.height} px, but {path} is "
                f"{self.width}×{self.height} px. Align the two and export them at one size."
            )

    def read(self, window: Window, bands: Sequence[str]) -> Pixels:
        names = self._visible.bands
        visible, nir = self._visible.read(window, names), self._nir.read(window, ["nir"])
        stacks = [visible.values, nir.values]
        if visible.values.dtype != nir.values.dtype:
            stacks = [_share_of_full_scale(stack) for stack in stacks]
        order = [self.bands.index(band) for band in bands]
        return Pixels(np.concatenate(stacks)[order], visible.valid & nir.valid)

    def close(self) -> None:
        self._visible.close()
        self._nir.close()


def _share_of_full_scale(values: NDArray[Any]) -> NDArray[np.float32]:
    full_scale = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return values.astype(np.float32) / np.float32(full_scale)

"""Rasters of any size, read a window at a time, with every way of saying "no imagery here" combined."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags

from agriseg.imagery.gdal import dataset_grid, gdal_window, open_dataset, pixel_bytes, reading
from agriseg.imagery.layout import find_layout
from agriseg.imagery.pixels import Pixels, Window
from agriseg.imagery.units import format_length
from agriseg.imagery.url import Location, Url

_LOWEST_REAL_VALUE = -9000
"""Below this lie the fill values (-9999, -10000, -32767, -3.4e38) that writers forget to declare."""
_CORNER_PX = 32
_PASS_ROWS = 1600
"""The rows that one row of the network's windows reads, margins included."""
_SAMPLED_BLOCKS = 256
"""About as many as the looks at brightness and band alignment touch before a pass."""
_SEQUENTIAL_DRIVERS = ("PNG", "JPEG")
"""To go back one row, these decode the file from its top again."""
_MIN_CACHE_BYTES, _MAX_CACHE_BYTES = 32 * 2**20, 768 * 2**20


class Raster:
    """A file that GDAL reads. Use it from one thread at a time."""

    def __init__(
        self,
        path: Location,
        bands: Sequence[str] | None = None,
        gsd_m: float | None = None,
        sensor: str | None = None,
    ) -> None:
        self.path = path
        self.dataset = dataset = open_dataset(path)
        self.notes: list[str] = []
        self._rows_decoded = 0
        try:
            with reading(path):
                self.grid = dataset_grid(dataset, gsd_m)
                self._layout = find_layout(path, dataset, bands, sensor)
                self.data_numbers = [number for number in dataset.indexes if number != self._layout.alpha]
                flags = dataset.mask_flag_enums[0]
                self._has_mask = not {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata} & set(flags)
                self._nodata: float | None = (
                    dataset.nodata if dataset.nodata is not None else self._undeclared_fill()
                )
        except BaseException:
            dataset.close()
            raise
        if gsd_m and self.grid.gsd_m and not math.isclose(gsd_m, self.grid.gsd_m, rel_tol=0.02):
            self.notes.append(
                f"The georeference gives pixels of {format_length(self.grid.gsd_m)}, so --gsd was not used."
            )
        self.height: int = dataset.height
        self.width: int = dataset.width
        self.bands = tuple(self._layout.numbers)
        self.tags: dict[str, str] = dataset.tags()
        self.band_problem = self._layout.problem
        self.band_origins = {
            name: f"band {number}, {self._layout.evidence[name]}"
            for name, number in self._layout.numbers.items()
        }
        self._dtype = np.dtype(dataset.dtypes[0])
        self._scales = np.array(dataset.scales, np.float32)
        self._offsets = np.array(dataset.offsets, np.float32)
        self._is_scaled = any(dataset.scales[n - 1] != 1 or dataset.offsets[n - 1] for n in self.data_numbers)

    @property
    def gsd_m(self) -> float | None:
        return self.grid.gsd_m

    @property
    def names_in_order(self) -> list[str | None]:
        """Every band but alpha, with None where its name is not known."""
        names = {number: name for name, number in self._layout.numbers.items()}
        return [names.get(number) for number in self.data_numbers]

    @property
    def cache_bytes(self) -> int:
        """A strip spans the whole width, so a striped file needs room for a whole row of windows."""
        block_height, block_width = self.dataset.block_shapes[0]
        columns = self.width if block_width >= self.width else 2 * (_PASS_ROWS + block_width)
        pixels = columns * (_PASS_ROWS + 2 * block_height)
        if self.dataset.driver in _SEQUENTIAL_DRIVERS:
            pixels = self.width * (self.height + _PASS_ROWS)
        if isinstance(self.path, Url):  # A block that is dropped would be downloaded again.
            pixels += _SAMPLED_BLOCKS * block_height * block_width
        needed = pixels * (pixel_bytes(self.dataset) + self._has_mask)
        return int(np.clip(needed, _MIN_CACHE_BYTES, _MAX_CACHE_BYTES))

    def read(self, window: Window, bands: Sequence[str], step: int = 1) -> Pixels:
        return self.read_numbers(window, [self._layout.numbers[band] for band in bands], step)

    def read_numbers(self, window: Window, numbers: Sequence[int], step: int = 1) -> Pixels:
        """Read bands by their number from 1, named or not. Values are 0 where there is no imagery.

        A `step` gives a smaller picture, from the file's overviews. It is for showing, not for measuring.
        """
        size = math.ceil(window.height / step), math.ceil(window.width / step)
        part = {"window": gdal_window(window), "out_shape": size}
        with reading(self.path):
            self._decode_down_to(window.row + window.height)
            valid = self._unmasked(part)
            if not valid.any():
                return Pixels(
                    np.zeros((len(numbers), *valid.shape), np.float32 if self._is_scaled else self._dtype),
                    valid,
                )
            values = self.dataset.read(list(numbers), **part)
            if self._nodata is not None:
                valid &= ~self._is_nodata(part, numbers, values)
        if self._dtype.kind != "u":
            valid &= ((values > _LOWEST_REAL_VALUE) & (values < 1e30)).all(axis=0)  # False for NaN too.
        everywhere = valid.all()
        if self._is_scaled:
            order = np.array(numbers)[:, None, None] - 1
            values = (
                np.where(valid, values, 0).astype(np.float32) * self._scales[order] + self._offsets[order]
            )
        if not everywhere:
            np.copyto(values, 0, where=~valid)
        return Pixels(values, valid)

    def calibrate(self, scale: float, offset: float, nodata: float) -> None:
        """Read stored values times `scale` plus `offset`, whatever the file's own tags say."""
        self._scales[:], self._offsets[:] = scale, offset
        self._is_scaled, self._nodata = True, nodata

    def close(self) -> None:
        self.dataset.close()

    def _decode_down_to(self, row: int) -> None:
        """GDAL caches all bands of a row only when the first is read, and no row that it skips."""
        if self.dataset.driver in _SEQUENTIAL_DRIVERS and row > self._rows_decoded:
            self.dataset.read(
                1, window=gdal_window(Window(self._rows_decoded, 0, row - self._rows_decoded, 1))
            )
            self._rows_decoded = row

    def _unmasked(self, part: dict[str, Any]) -> NDArray[np.bool_]:
        # GDAL's own mask honours only one of mask, nodata and alpha, and no alpha beyond band 4.
        valid = np.ones(part["out_shape"], bool)
        if self._has_mask:
            valid = self.dataset.read_masks(1, **part) > 0
        if self._layout.alpha and valid.any():
            valid &= self.dataset.read(self._layout.alpha, **part) > 0
        return valid

    def _is_nodata(
        self, part: dict[str, Any], numbers: Sequence[int], values: NDArray[Any]
    ) -> NDArray[np.bool_]:
        matches = values == self._nodata
        if self._nodata not in (0, 255, 65535):
            return np.asarray(matches.any(axis=0))
        # Shadow or glare can bring one band to such a value. Outside the flight, all have it.
        blank = matches.all(axis=0)
        others = [number for number in self.data_numbers if number not in numbers]
        if others and blank.any():
            blank &= (self.dataset.read(others, **part) == self._nodata).all(axis=0)
        return np.asarray(blank)

    def _undeclared_fill(self) -> int | None:
        """The black or white around a mosaic that was exported without a mask, known by its corners."""
        height, width = self.dataset.shape
        is_masked = self._has_mask or self._layout.alpha
        has_colours = len(self.data_numbers) >= 3
        is_mosaic = self.grid.crs and (has_colours or self._layout.numbers)  # Unnamed, it could be labels.
        if is_masked or not is_mosaic or min(height, width) < 4 * _CORNER_PX:
            return None
        bottom, right = height - _CORNER_PX, width - _CORNER_PX
        *corners, centre = (
            self.dataset.read(window=gdal_window(Window(row, col, _CORNER_PX, _CORNER_PX)))
            for row, col in ((0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2))
        )
        # One band alone can be white where it saturates.
        for fill, colour in [(0, "black"), *[(255, "white"), (65535, "white")] * has_colours]:
            if sum(bool(np.all(corner == fill)) for corner in corners) >= 2 and np.any(centre != fill):
                self.notes.append(
                    f"The file has no mask, so its pure {colour} surround counts as outside the flight."
                )
                return fill
        return None

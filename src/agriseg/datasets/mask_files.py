"""Mask images as arrays of raw codes: values, palette indices or packed colours."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageOps

from agriseg.datasets.sample import blocks
from agriseg.errors import InputError
from agriseg.imagery.photo import without_pillow_limit
from agriseg.imagery.pixels import Window
from agriseg.jobs.side_by_side import MOST_IMAGES

MASK_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".gif", ".webp"})
UNLABELLED = -1
"""The code of a GeoTIFF mask's nodata."""
WHITE = 0xFFFFFF
GREY = 0x010101
"""Multiplies a grey level into its packed colour."""

_MOST_MEGAPIXELS = 260
"""For the formats that are decoded whole. `predict` writes none larger."""
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


@dataclass(frozen=True)
class MaskFile:
    """A mask whose header has been read. Colours are packed as 0xRRGGBB."""

    path: Path
    height: int
    width: int
    kind: Literal["index", "palette", "colour"]
    palette: tuple[int, ...] = ()
    is_lossy: bool = False
    exact_colours: tuple[int, ...] = ()
    """A lossy mask's pixels are read as the nearest of these."""

    def read(self, window: Window) -> NDArray[Any]:
        codes = self._read_stored(window)
        return recoded(codes, self._nearest_exact) if self.exact_colours else codes

    def read_whole(self) -> NDArray[Any]:
        return self.read(Window(0, 0, self.height, self.width))

    def count_by_block(self) -> dict[Window, Counter[int]]:
        """The pixels of each code in each of `blocks`. Nothing is decoded twice, also of a TIFF in strips."""
        whole = None if _is_tiff(self.path) else self.read_whole()
        counts: dict[Window, Counter[int]] = {}
        for (top, height), row in groupby(blocks(self.height, self.width), lambda w: (w.row, w.height)):
            strip = (
                self.read(Window(top, 0, height, self.width)) if whole is None else whole[top : top + height]
            )
            counts |= {block: count_codes(strip[:, block.slices[1]]) for block in row}
        return counts

    def _nearest_exact(self, codes: NDArray[Any]) -> NDArray[np.int32]:
        colours = unpack(codes if self.kind == "colour" else codes.astype(np.int32) * GREY)
        exact = np.array(self.exact_colours, np.int32)
        nearest = exact[np.square(colours[:, None] - unpack(exact)).sum(axis=2).argmin(axis=1)]
        return np.asarray(nearest if self.kind == "colour" else nearest & 0xFF, np.int32)

    def _read_stored(self, window: Window) -> NDArray[Any]:
        with _reading(self.path):
            if _is_tiff(self.path):
                return _read_tiff(self.path, window)
            if (window.height, window.width) == (self.height, self.width):
                return _decode(self.path)
            return _decode_and_keep(self.path, self.path.stat().st_mtime_ns)[window.slices]

    def colour_of(self, code: int) -> int:
        if self.kind == "palette":
            return self.palette[code] if code < len(self.palette) else 0
        return code if self.kind == "colour" else code * GREY


def open_mask(path: Path) -> MaskFile:
    with _reading(path):
        if _is_tiff(path):
            return _open_tiff(path)
        with _open_picture(path) as image:
            is_turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            height, width = image.size if is_turned else image.size[::-1]
            if image.mode == "P" and image.palette:
                order, entries = image.palette.getdata()
                table = np.frombuffer(entries, np.uint8).reshape(-1, len(order))
                colours = table.T[[order.index(band) for band in "RGB"]]
                return MaskFile(path, height, width, "palette", tuple(pack(colours).tolist()))
            is_grey = Image.getmodebase(image.mode) == "L" and image.mode != "LA"
            is_lossy = image.format == "JPEG"
            return MaskFile(path, height, width, "index" if is_grey else "colour", is_lossy=is_lossy)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{path}: the mask cannot be read ({error}). Export it again.") from error


def _open_picture(path: Path) -> Image.Image:
    with without_pillow_limit():
        image = Image.open(path, formats=["PNG", "JPEG", "BMP", "GIF", "WEBP"])
    if image.height * image.width > _MOST_MEGAPIXELS * 1e6:
        image.close()
        raise InputError(
            f"{path}: the mask is over the limit of {_MOST_MEGAPIXELS} megapixels. Save it as a GeoTIFF."
        )
    return image


def _decode(path: Path) -> NDArray[Any]:
    with _open_picture(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            return np.asarray(image.convert("L"))
        if image.mode in ("L", "P") or image.mode.startswith("I"):
            return np.asarray(image)
        if image.mode in ("LA", "RGBA"):
            return _pack_visible(np.asarray(image.convert("RGBA")).transpose(2, 0, 1))
        padded = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGRX")
        return np.asarray(np.frombuffer(padded, "<i4").reshape(image.height, image.width) & 0xFFFFFF)


@lru_cache(maxsize=MOST_IMAGES)
def _decode_and_keep(path: Path, changed_ns: int) -> NDArray[Any]:
    """A PNG cannot be read by window, and a large one is asked for once per block."""
    return _decode(path)


def pack(colours: NDArray[Any]) -> NDArray[np.int32]:
    red, green, blue = colours[:3].astype(np.int32)
    return np.asarray(red << 16 | green << 8 | blue)


def unpack(colours: ArrayLike) -> NDArray[np.int32]:
    """Packed colours (...) as red, green and blue (..., 3)."""
    return np.asarray(np.asarray(colours, np.int32)[..., None] >> np.array([16, 8, 0], np.int32) & 0xFF)


def _pack_visible(rgba: NDArray[Any]) -> NDArray[np.int32]:
    """Transparent is black, and black paint on a transparent ground is white."""
    codes, is_painted = pack(rgba), rgba[3] > 0
    if not is_painted.all() and not codes.any():
        return np.asarray(np.where(rgba[3] > rgba[3].max() // 2, WHITE, 0), np.int32)
    return np.asarray(codes * is_painted)


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


@contextmanager
def _opened_tiff(path: Path) -> Iterator[Any]:
    from agriseg.imagery import gdal

    with gdal.reading(path), gdal.open_dataset(path) as file:
        yield file


def _open_tiff(path: Path) -> MaskFile:
    with _opened_tiff(path) as file:
        if file.count == 1 and file.colorinterp[0].name == "palette":
            palette = pack(np.array(list(file.colormap(1).values())).T)
            return MaskFile(path, file.height, file.width, "palette", tuple(palette.tolist()))
        return MaskFile(path, file.height, file.width, "colour" if file.count >= 3 else "index")


def _read_tiff(path: Path, window: Window) -> NDArray[Any]:
    rows, cols = window.slices
    with _opened_tiff(path) as file:
        bounds = ((rows.start, rows.stop), (cols.start, cols.stop))
        if file.count >= 3:
            return pack(file.read((1, 2, 3), window=bounds))
        values, nodata = file.read(1, window=bounds), file.nodata
    # GIS tools tag 0 as nodata by default, although it is the background class.
    if values.dtype == np.uint8 and not nodata:
        return np.asarray(values)
    is_nodata = np.isnan(values) | (values == nodata) if nodata else np.isnan(values)
    if values.dtype.kind == "f" and (values[~is_nodata] % 1).any():
        raise InputError(f"{path}: the mask holds fractions. Export it with one whole number per class.")
    return np.where(is_nodata, np.int32(UNLABELLED), values).astype(np.int32, copy=False)


def runs(codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and length of each run of equal pixels. Masks have few, which makes work on them fast."""
    flat = codes.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=flat.size)


def recoded(codes: NDArray[Any], new_codes: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
    """Replace every code. `new_codes` is given those that occur, each once and in order."""
    values, lengths = runs(codes)
    found, which = np.unique(values, return_inverse=True)
    return np.repeat(new_codes(found)[which], lengths).reshape(codes.shape)


def count_classes(classes: NDArray[np.uint8], class_count: int) -> NDArray[np.int64]:
    return np.bincount(*runs(classes), minlength=class_count)[:class_count].astype(np.int64)


def count_codes(codes: NDArray[Any]) -> Counter[int]:
    values, lengths = runs(codes)
    found, which = np.unique(values, return_inverse=True)
    return Counter(dict(zip(found.tolist(), np.bincount(which, lengths).astype(int).tolist(), strict=True)))

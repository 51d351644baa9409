"""A mosaic at a reduced size, and the copy that stands in for overviews where a large one has none."""

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling

from agriseg.imagery.gdal import block_cache, gdal_window, quietly_unreferenced
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Pixels, Window
from agriseg.imagery.raster import Raster
from agriseg.imagery.source import Source
from agriseg.jobs.batch import Progress, core_count, in_threads
from agriseg.jobs.outputs import whole

PREVIEW_STEP = 8
_STRIP_ROWS, _PART_COLS = 512, 2048
_MOST_READERS = 3
"""The strips of so many fit in a source's block cache."""


def overview_steps(source: Source) -> list[int]:
    return list(source.dataset.overviews(1)) if isinstance(source, Raster) else []


def divided(window: Window, step: int) -> Window:
    return Window(*(math.ceil(length / step) for length in window))


def read_reduced(source: Source, window: Window, bands: Sequence[str], step: int) -> Pixels:
    """One pixel for `step` × `step`, which is a power of two."""
    if isinstance(source, Raster) and min(overview_steps(source), default=math.inf) <= step:
        return source.read(window, bands, step)
    pixels = source.read(window, bands)
    if step == 1:
        return pixels
    # Averaging, because every n-th pixel of crop rows makes stripes that are not there.
    cover = _averaged(pixels.valid * np.uint8(255), step) / np.float32(255)
    is_zero_outside = isinstance(source, Raster)
    values = pixels.values if is_zero_outside else pixels.values * pixels.valid
    means = np.stack([_averaged(band, step) for band in values]) / np.maximum(cover, 0.5)
    means = np.minimum(means, values.max())  # Rounding could take them past the type's range.
    return Pixels(means.astype(values.dtype), cover >= 0.5)


def _averaged(plane: NDArray[Any], step: int) -> NDArray[Any]:
    """OpenCV halves whole numbers several times faster than it shrinks by any other factor."""
    if plane.dtype not in (np.uint8, np.uint16):
        plane = plane.astype(np.float32)
    for _ in range(int(math.log2(step))):
        half = math.ceil(plane.shape[1] / 2), math.ceil(plane.shape[0] / 2)
        plane = cv2.resize(plane, half, interpolation=cv2.INTER_AREA)
    return plane


def write_preview(
    mosaic: Path, named: Sequence[str] | None, shown: Sequence[str], preview: Path, *, progress: Progress
) -> None:
    """Copy the `shown` bands of a mosaic whose bands the user may have `named`, in one pass over it."""
    for outdated in preview.parent.glob(".preview-*.tif"):
        with suppress(OSError):  # On Windows, one that is still open stays.
            outdated.unlink()
    with ExitStack() as stack, quietly_unreferenced():
        readers = min(core_count(), _MOST_READERS)
        sources = [stack.enter_context(closing(open_imagery(mosaic, named))) for _ in range(readers)]
        stack.enter_context(block_cache(sources[0].cache_bytes))
        with whole(preview) as draft, _create(draft, sources[0], shown) as file:
            row = 0
            for strip in stack.enter_context(closing(_reduced_strips(sources, shown))):
                place = Window(row, 0, *strip.valid.shape)
                file.write(strip.values, window=gdal_window(place))
                file.write_mask(strip.valid, window=gdal_window(place))
                row += place.height
                progress("Preparing the overview", row / file.height)
            levels = range(1, (max(file.shape) // 128).bit_length())
            file.build_overviews([2**level for level in levels], Resampling.average)


def _create(path: Path, source: Source, bands: Sequence[str]) -> Any:
    _, _, height, width = divided(Window(0, 0, source.height, source.width), PREVIEW_STEP)
    dtype = source.read(Window(0, 0, 1, 1), bands).values.dtype
    options = {"dtype": dtype, "tiled": True, "photometric": "minisblack", "bigtiff": "if_safer"}
    return rasterio.open(path, "w", "GTiff", width, height, len(bands), **options)


def _reduced_strips(sources: Sequence[Source], bands: Sequence[str]) -> Generator[Pixels]:
    """From the top down. `sources` are the same mosaic, opened once for each thread."""
    height, width = sources[0].height, sources[0].width
    idle = SimpleQueue[Source]()
    for source in sources:
        idle.put(source)

    def reduce(row: int) -> Pixels:
        rows, cols = min(_STRIP_ROWS, height - row), range(0, width, _PART_COLS)
        windows = [Window(row, col, rows, min(_PART_COLS, width - col)) for col in cols]
        source = idle.get()
        try:
            parts = [read_reduced(source, window, bands, PREVIEW_STEP) for window in windows]
        finally:
            idle.put(source)
        return Pixels(np.dstack([part.values for part in parts]), np.hstack([part.valid for part in parts]))

    yield from in_threads(reduce, range(0, height, _STRIP_ROWS), len(sources))

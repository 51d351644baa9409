"""The report's pictures, from raw band values and class ids."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agriseg.field.preview import Overview
from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import NODATA
from agriseg.reports.page import data_uri, image_uri
from agriseg.reports.palette import Colour

OUTSIDE: Colour = (244, 247, 243)
"""The page's panel colour, so that ground outside the flight disappears."""
COVER_COLOURS: tuple[Colour, ...] = (
    (250, 246, 222),
    (254, 217, 118),
    (253, 141, 60),
    (227, 26, 28),
    (110, 0, 40),
)
_COVER_CELLS = 110
_COVER_STEPS = ((0.1, 0.5, 1, 2), (0.5, 2, 5, 10), (1, 5, 15, 30), (5, 20, 40, 60), (20, 40, 60, 80))


def display_gains(values: NDArray[Any], bands: Sequence[str]) -> NDArray[np.float64]:
    """What brings each of three bands to a screen's 0 to 255, from a sample (3, N) of the field."""
    # True colour keeps its balance. False colour is balanced on bare soil, which is most of a field.
    levels = np.maximum(np.median(values, axis=1), 1e-9) if values.size else np.ones(3)
    if tuple(bands) == RGB and levels.max() < 3 * levels.min():
        return np.full(3, 120 / levels.mean())
    return np.asarray(120 / (levels * (1, 1.12, 1.3)), np.float64)


class Painter:
    """Shows every picture of one field with the same brightness."""

    def __init__(self, overview: Overview, colours: Sequence[Colour], hidden: Sequence[int]) -> None:
        self._colours, self._hidden = colours, hidden
        valid = overview.classes != NODATA
        stride = max(1, math.isqrt(np.count_nonzero(valid) // 20_000))
        values = overview.values[:, ::stride, ::stride][:, valid[::stride, ::stride]]
        self._gains = display_gains(values, overview.bands)

    def imagery(self, values: NDArray[Any], classes: NDArray[np.uint8]) -> str:
        outside = (classes == NODATA).view(np.uint8)
        planes = []
        for plane, gain, blank in zip(values, self._gains, OUTSIDE, strict=True):
            shown = cv2.convertScaleAbs(
                plane if plane.dtype.kind == "u" else np.maximum(plane, 0, dtype=np.float32), alpha=gain
            )
            planes.append(cv2.copyTo(np.full_like(shown, blank), outside, shown))
        return image_uri(np.asarray(cv2.merge(planes), np.uint8))

    def overlay(self, classes: NDArray[np.uint8]) -> str:
        """The classes in their colours, with the background left clear."""
        return _palette_uri(classes, self._colours, self._hidden)


@dataclass(frozen=True)
class Cover:
    """How much of the ground one class covers, in coarse cells. `steps` are the percent between colours."""

    uri: str
    steps: tuple[float, ...]
    cell_px: int
    rows: int
    cols: int


def cover(overview: Overview, class_id: int) -> Cover:
    """Single plants vanish in a whole field's overview; their density does not."""
    side = max(4, math.ceil(max(overview.classes.shape) / _COVER_CELLS))
    covered = _count_by_cell(overview.classes == class_id, side)
    mapped = _count_by_cell(overview.classes != NODATA, side)
    percent = 100 * covered / np.maximum(mapped, 1)
    dense = np.percentile(percent[mapped > 0], 97) if mapped.any() else 0
    steps = next((each for each in _COVER_STEPS if dense <= 1.5 * each[-1]), _COVER_STEPS[-1])
    shades = np.where(mapped > 0, np.digitize(percent, steps), NODATA).astype(np.uint8)
    return Cover(_palette_uri(shades, COVER_COLOURS, ()), steps, side * overview.step, *shades.shape)


def _count_by_cell(mask: NDArray[np.bool_], side: int) -> NDArray[np.int64]:
    strips = [mask[top : top + side].sum(axis=0) for top in range(0, len(mask), side)]
    return np.asarray(np.add.reduceat(strips, range(0, mask.shape[1], side), axis=1))


def _palette_uri(ids: NDArray[np.uint8], colours: Sequence[Colour], hidden: Sequence[int]) -> str:
    palette = np.zeros((NODATA + 1, 4), np.uint8)
    palette[: len(colours)] = [(*colour, 0 if id_ in hidden else 255) for id_, colour in enumerate(colours)]
    picture, encoded = Image.fromarray(ids), io.BytesIO()
    picture.putpalette(palette.tobytes(), "RGBA")
    picture.save(encoded, "png", compress_level=2)
    return data_uri(encoded.getvalue(), "image/png")

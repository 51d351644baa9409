"""What the report shows of the imagery, kept in passing: a reduced overview and a few full-size samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import NODATA, Window
from agriseg.models.windows import Block

OVERVIEW_PIXELS = 5_000_000
"""Even pure noise of this size keeps the report under 20 MB."""
_OVERVIEW_SIDE_PX = 8192
_SAMPLE_PX = 256
_SAMPLES = 6
_FEATURED_CLASSES = 3
AT_RANDOM, LEAST_CERTAIN = "Picked at random", "Where the model is least sure"


class Overview:
    """Every `step`-th pixel of the classes (h, w), and of the smoothed `bands` (3, h, w)."""

    def __init__(self, height: int, width: int, bands: Sequence[str]) -> None:
        self.bands = bands
        self.step = math.ceil(
            max(math.sqrt(height * width / OVERVIEW_PIXELS), max(height, width) / _OVERVIEW_SIDE_PX)
        )
        size = math.ceil(height / self.step), math.ceil(width / self.step)
        self.classes = np.full(size, NODATA, np.uint8)
        self.values: NDArray[Any] = np.zeros((3, *size), np.uint8)

    def add(self, block: Block) -> None:
        row, col, step = block.window.row, block.window.col, self.step
        chosen = slice(-row % step, None, step), slice(-col % step, None, step)
        classes = block.classes[chosen]
        if not classes.size or classes.min() == NODATA:
            return
        place = Window(math.ceil(row / step), math.ceil(col / step), *classes.shape).slices
        self.classes[place] = classes
        stored = block.bands[self.bands[0]].dtype
        kept = stored if stored in (np.uint8, np.uint16) else np.dtype(np.float32)
        if self.values.dtype != kept:  # The first block with imagery tells the type.
            self.values = np.zeros(self.values.shape, kept)
        for plane, band in zip(self.values, self.bands, strict=True):
            plane[place] = cv2.blur(block.bands[band].astype(kept, copy=False), (step, step))[chosen]


@dataclass(frozen=True)
class Sample:
    """A small window at full resolution: band values (3, H, W) and classes (H, W)."""

    score: float
    window: Window
    values: NDArray[Any]
    classes: NDArray[np.uint8]


def _starts(length: int, size: int) -> list[int]:
    return [min(start, length - size) for start in range(0, length, size)]


class Samples:
    """Keeps the densest window of each featured class, the least certain one, and some taken blindly."""

    def __init__(self, bands: Sequence[str], featured: dict[int, str]) -> None:
        self._bands = bands
        self._featured = dict(list(featured.items())[:_FEATURED_CLASSES])
        self._best: dict[str, list[Sample]] = {}
        self._rng = np.random.default_rng(0)

    def add(self, block: Block) -> None:
        height, width = block.classes.shape
        tall, wide = min(height, _SAMPLE_PX), min(width, _SAMPLE_PX)
        for row in _starts(height, tall):
            for col in _starts(width, wide):
                self._consider(block, Window(row, col, tall, wide))

    def _consider(self, block: Block, part: Window) -> None:
        classes, confidence = (each[part.slices][::4, ::4] for each in (block.classes, block.confidence))
        valid = classes != NODATA
        if not valid.any():
            return
        full = (_SAMPLE_PX // 4) ** 2
        scores: dict[str, float] = {
            f"Most {name}": np.count_nonzero(classes == id_) / full for id_, name in self._featured.items()
        }
        scores[LEAST_CERTAIN] = float(np.sum(101 - confidence[valid])) / full
        scores[AT_RANDOM] = np.count_nonzero(valid) / full * self._rng.uniform(0.9, 1)
        for reason, score in scores.items():
            kept = self._best.setdefault(reason, [])
            room = _SAMPLES if reason == AT_RANDOM else 1
            if score > (kept[-1].score if len(kept) == room else 0):
                values = np.stack([block.bands[band][part.slices] for band in self._bands])
                window = part._replace(row=block.window.row + part.row, col=block.window.col + part.col)
                kept.append(Sample(score, window, values, block.classes[part.slices].copy()))
                kept[:] = sorted(kept, key=lambda sample: -sample.score)[:room]

    def chosen(self) -> list[tuple[str, Sample]]:
        """Distinct samples, each with the reason for showing it."""
        distinct: dict[Window, tuple[str, Sample]] = {}
        for reason, kept in self._best.items():
            for sample in kept:
                distinct.setdefault(sample.window, (reason, sample))
        return list(distinct.values())[:_SAMPLES]

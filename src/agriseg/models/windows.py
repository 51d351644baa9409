"""Segment imagery of any size, a window at a time."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Imagery, Pixels, Window
from agriseg.jobs.batch import core_count, in_threads
from agriseg.jobs.side_by_side import MOST_IMAGES
from agriseg.models.blending import Axis, Blender, Patch, Rim, WindowGrid, split_scores
from agriseg.models.model import Model, Planes
from agriseg.models.prepare import ground_shrink
from agriseg.models.row_prior import weigh_by_rows
from agriseg.models.rows import SOIL
from agriseg.models.scaling import band_divisors
from agriseg.models.scores import best_class, probability_of_best
from agriseg.models.window_scores import Seen, WindowScorer

USUAL_WINDOW_PX = 1536
LARGEST_WINDOW_PX = 4096
"""Both in input pixels, which is what memory depends on."""
SMALLEST_NETWORK_WINDOW_PX = 256
_MOST_WAITING = 4
"""Windows read ahead, so that a run of empty ones or a slow write leaves no core idle."""
_STRIP_PIXELS = 2**16
"""Scores become classes this many pixels at a time, which stay in the CPU's cache."""


@dataclass(frozen=True)
class Block:
    """A finished part of the map (H, W), with the raw values of its bands.

    `confidence` and `nir_reliance` are in percent. They and `classes` hold NODATA outside the imagery.
    """

    window: Window
    classes: NDArray[np.uint8]
    confidence: NDArray[np.uint8]
    nir_reliance: NDArray[np.uint8] | None
    bands: dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Scored:
    """What one window gives on its own: its block, which still lacks the seams, and the scores for those.

    Both are None if no pixel is wanted.
    """

    window: Window
    block: Block | None = None
    rim: Rim | None = None


@dataclass(frozen=True)
class _Read:
    window: Window
    pixels: Pixels
    wanted: NDArray[np.bool_]


class Segmentation:
    """A model matched to one image. Making it checks bands and resolution; `blocks` does the work.

    `tta` averages the eight flips and turns. `inside` says which pixels of a window are wanted.
    `extra_bands` are read along with the model's own. `cores` limits the threads.
    """

    def __init__(
        self,
        model: Model,
        imagery: Imagery,
        *,
        tta: bool = False,
        gates: bool = False,
        inside: Callable[[Window], NDArray[np.bool_]] | None = None,
        extra_bands: Sequence[str] = (),
        cores: int | None = None,
    ) -> None:
        if gates and "gates" not in model.card.outputs:
            raise InputError(f"{model.path}: this model has no fusion gates. Leave the gate map out.")
        self.model, self.imagery = model, imagery
        self.card = model.card
        """Names the classes of the blocks."""
        self.notes: list[str] = []
        self.bands = model.bands_in(imagery)
        self._read_bands = tuple(dict.fromkeys([*self.bands, *extra_bands]))
        self._inside, self._cores, self._gates = inside, cores or core_count(), gates
        self._check_resolution()
        # A whole number of input pixels per cell of the network's coarsest grid keeps all windows in step.
        tall, wide = (max(1, round(s * model.card.size_multiple)) for s in ground_shrink(model.card, imagery))
        self._grid = WindowGrid(self._axis(imagery.height, tall), self._axis(imagery.width, wide))
        if not self._grid.is_one_window:
            model.warm_up()
        self.divisors = band_divisors(model.card.scaling, imagery, self.bands)
        outputs = ("logits", "gates") if gates else ("logits",)
        self._scorer = WindowScorer(model, self.divisors, (tall, wide), outputs, tta)
        self._seen_whole: Seen | None = None

    def _check_resolution(self) -> None:
        card, gsd_m = self.model.card, self.imagery.gsd_m
        if gsd_m is None or card.gsd_m is None:
            lacking = "image" if gsd_m is None else "model"
            self.notes.append(f"The {lacking} has no ground resolution, so the image was run at native size.")
        elif card.coarsest_gsd_m and gsd_m > card.coarsest_gsd_m * 1.02:
            raise InputError(
                f"{self.imagery.path}: {gsd_m * 100:.3g} cm per pixel is too coarse for the model "
                f"{self.model.name}, whose limit is {card.coarsest_gsd_m * 100:.3g} cm. "
                f"Fly at {card.gsd_m * 100:.3g} cm per pixel, or train a model on imagery like this."
            )

    def _axis(self, length: int, cell_px: int) -> Axis:
        card = self.model.card
        cells = card.window_px // card.size_multiple
        if not card.fixed_window:
            fewest = SMALLEST_NETWORK_WINDOW_PX // card.size_multiple
            cells = min(cells, max(fewest, USUAL_WINDOW_PX // cell_px))
        if min(cells * cell_px, length) > LARGEST_WINDOW_PX:
            limit = LARGEST_WINDOW_PX // (cells * card.size_multiple)
            raise InputError(
                f"{self.imagery.path}: the image is {cell_px / card.size_multiple:.0f} times finer than the "
                f"model {self.model.name}, and the limit is {limit}. Export it at a coarser resolution."
            )
        shared = min(math.ceil(2 * card.margin_px / card.size_multiple), cells // 2)
        return Axis(length, (cells - shared) * cell_px, shared * cell_px)

    @property
    def windows(self) -> list[Window]:
        return list(self._grid)

    def blocks(self) -> Iterator[Block]:
        """Yield the map row by row."""
        return self.joined(self.scored(self.windows))

    def scored(self, windows: Sequence[Window]) -> Generator[Scored]:
        """Score any of the `windows`, while the network runs ahead on other threads."""
        affordable = max(1, LARGEST_WINDOW_PX**2 // (2 * windows[0].height * windows[0].width))
        workers = min(self._cores, MOST_IMAGES, len(windows), affordable)

        def score(read: _Read) -> Scored:
            if not read.wanted.any():
                return Scored(read.window)
            seen = self._see(read, alone=workers == 1 and self._cores > 1)
            scores = self._scorer.on_pixels(seen, self._logits(seen))
            middle, rim = split_scores(self._grid, read.window, scores)
            part = self._grid.finished_part(read.window)
            within = slice(part.height), slice(part.width)
            block = self._blank(part, read.wanted[within], read.pixels.values[:, *within])
            self._fill(block, middle)
            return Scored(read.window, block, rim)

        waiting = min(_MOST_WAITING, max(1, affordable - workers))
        yield from in_threads(score, map(self._read, windows), workers, waiting)

    def joined(self, all_scored: Iterable[Scored]) -> Iterator[Block]:
        """Blend the seams between all the `windows`, which come in order, wherever they were scored."""
        blender = Blender(self._grid)
        for scored in all_scored:
            if scored.block is None or scored.rim is None:
                blender.skip(scored.window)
                part = self._grid.finished_part(scored.window)
                size = part.height, part.width
                yield self._blank(
                    part, np.zeros(size, bool), np.zeros((len(self._read_bands), *size), np.uint8)
                )
            else:
                for seam in blender.add(scored.window, scored.rim):
                    self._fill(scored.block, seam)
                yield scored.block

    def plants_in(self, window: Window) -> NDArray[np.bool_] | None:
        """A quick look at any window, with a model that needs rows. None if none of it is wanted."""
        whole = self.windows[0] if self._grid.is_one_window else window
        read = self._read(whole)
        within = window.slices_in(whole)
        if not read.wanted[within].any():
            return None
        seen = self._see(read, alone=self._cores > 1)
        soil, plant = self._scorer.on_pixels(seen, _plants_merged(seen.outputs["logits"]))[:2]
        return np.asarray(((plant > soil) & read.wanted)[within])

    def merge_plants(self) -> None:
        """From now on, give vegetation in place of crop and weed, for a scene without rows."""
        classes = (self.card.classes[SOIL], "vegetation")
        self.card = self.card.model_copy(update={"classes": classes, "needs_rows": False})

    def _read(self, window: Window) -> _Read:
        pixels = self.imagery.read(window, self._read_bands)
        if self._inside is None or not pixels.valid.any():
            return _Read(window, pixels, pixels.valid)
        return _Read(window, pixels, pixels.valid & self._inside(window))

    def _see(self, read: _Read, alone: bool) -> Seen:
        """An image of one window goes through the network once, however often it is looked at."""
        seen = self._seen_whole or self._scorer.see(read.pixels, alone)
        if self._grid.is_one_window:
            self._seen_whole = seen
        return seen

    def _logits(self, seen: Seen) -> Planes:
        logits, card = seen.outputs["logits"], self.model.card
        if card.needs_rows and not self.card.needs_rows:
            return _plants_merged(logits)
        if card.needs_rows and card.gsd_m and self.imagery.gsd_m:
            return weigh_by_rows(logits, seen.valid, card.gsd_m * card.outputs["logits"])
        return logits

    def _blank(self, part: Window, wanted: NDArray[np.bool_], values: NDArray[Any]) -> Block:
        outside = (~wanted).view(np.uint8) * np.uint8(NODATA)
        bands = dict(zip(self._read_bands, values, strict=True))
        return Block(part, outside, outside.copy(), outside.copy() if self._gates else None, bands)

    def _fill(self, block: Block, patch: Patch) -> None:
        place, scores = patch
        if not scores.size:
            return
        rows = max(1, _STRIP_PIXELS // place.width)
        for top in range(0, place.height, rows):
            strip = Window(place.row + top, place.col, min(rows, place.height - top), place.width)
            if block.classes[strip.slices].min() != NODATA:
                self._fill_strip(block, strip, scores[:, top : top + rows])

    def _fill_strip(self, block: Block, place: Window, scores: Planes) -> None:
        logits = scores[: len(self.card.classes)]
        classes, highest = best_class(logits)
        # NODATA is all ones, so a bitwise or keeps the mask.
        block.classes[place.slices] |= classes
        block.confidence[place.slices] |= _percent(probability_of_best(logits, highest))
        if block.nir_reliance is not None:
            block.nir_reliance[place.slices] |= _percent(1 - scores[-1])


def _plants_merged(logits: Planes) -> Planes:
    return np.stack([logits[SOIL], logits[SOIL + 1 :].max(axis=0)])


def _percent(share: NDArray[np.float32]) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(share, alpha=100), np.uint8)

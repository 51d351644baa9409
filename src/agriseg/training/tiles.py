"""Labelled regions at the network's resolution, and the share of them that is held in memory."""

import copy
import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.sample import Labels, Region, Sample
from agriseg.imagery.pixels import NODATA, Imagery, Pixels
from agriseg.jobs.batch import core_count, in_threads
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.models.prepare import (
    BRIGHTEST,
    ground_shrink,
    network_input,
    padded,
    photo_shrink,
    rescale,
    shrunk,
)
from agriseg.models.scaling import band_divisors
from agriseg.models.scores import best_class, enlarge

STEPS_PER_UNIT = 65535 / BRIGHTEST
"""Rescaled values are held in 16 bits."""
SPOTS_PER_CLASS = 256
POOL_BYTES = 2**30
FIRST_LOAD_TILES = 512


@dataclass(frozen=True)
class Tile:
    """`values` is (C, H, W). `spots` holds, per class, a sample of its pixels' rows and columns."""

    name: str
    values: NDArray[np.uint16]
    valid: NDArray[np.bool_]
    labels: Labels
    spots: list[NDArray[np.int32]]
    class_pixels: NDArray[np.int64]
    ground: NDArray[np.bool_] | None
    """Where a teacher model sees background."""

    @property
    def pixels(self) -> Pixels:
        return Pixels(self.values * np.float32(1 / STEPS_PER_UNIT), self.valid)

    @cached_property
    def is_contested(self) -> bool:
        """Whether the photo has a main leaf, and may hold others."""
        labels = self.labels
        if labels.target is None or labels.instances is None:
            return labels.target is not None
        return bool(((labels.classes[::4, ::4] > 0) & ~labels.target[::4, ::4]).any())

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.valid.size * (2 if self.labels.instances is None else 7)


class TileReader:
    """Prepares regions as prediction prepares imagery for the same card.

    A few outlines rarely show where plants end. A `teacher` model then tells ground from plant in the
    unlabelled pixels, though never which plant.
    """

    def __init__(self, card: Card, teacher: Model | None = None) -> None:
        self.card, self._teacher = card, teacher
        self._divisors: dict[Sample, list[float]] = {}

    def read(self, region: Region) -> Tile:
        sample, window, card = region.sample, region.window, self.card
        with closing(sample.open_image()) as image:
            if sample not in self._divisors:
                self._divisors[sample] = list(band_divisors(card.scaling, image, card.bands).values())
            size = shrunk(window.height, window.width, self._shrink(image))
            pixels = rescale(image.read(window, card.bands), self._divisors[sample], size)
        labels = sample.read_labels(window)
        classes = np.where(pixels.valid, _nearest(labels.classes, size), np.uint8(NODATA))
        instances = None if labels.instances is None else _nearest(_renumbered(labels.instances), size)
        target = None if labels.target is None else _nearest(labels.target.view(np.uint8), size) > 0
        places = [np.flatnonzero(classes == index) for index in range(len(card.classes))]
        spots = [
            np.stack(np.divmod(flat[:: len(flat) // SPOTS_PER_CLASS + 1], size[1]), 1).astype(np.int32)
            for flat in places
        ]
        ground = self._ground(self._teacher, pixels) if self._teacher else None
        values = (pixels.values * STEPS_PER_UNIT).astype(np.uint16)
        counts = np.array([len(flat) for flat in places])
        name = (
            sample.name if window[:2] == (0, 0) else f"{sample.name} at row {window.row}, column {window.col}"
        )
        return Tile(name, values, pixels.valid, Labels(classes, instances, target), spots, counts, ground)

    def _ground(self, teacher: Model, pixels: Pixels) -> NDArray[np.bool_]:
        height, width = pixels.valid.shape
        size = height, width
        bands = teacher.usable_bands(self.card.bands, teacher.path)
        own = Pixels(pixels.values[[self.card.bands.index(band) for band in bands]], pixels.valid)
        image = network_input(own, bands, padded(size, teacher.card.size_multiple))
        logits = teacher.run(image, bands, alone=False)["logits"]
        enlarged = np.stack([enlarge(plane, teacher.card.outputs["logits"], size, size) for plane in logits])
        return np.asarray(teacher.card.is_background[best_class(enlarged)[0]] & pixels.valid)

    def _shrink(self, image: Imagery) -> tuple[float, float]:
        if self.card.photo_side_px:
            return photo_shrink(image.height, image.width, self.card.photo_side_px)
        return ground_shrink(self.card, image)


def _nearest(plane: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _renumbered(ids: NDArray[np.int32]) -> NDArray[np.int32]:
    """Ids such as colours become small numbers, which can index tables."""
    return ids if ids.max() < 2**12 else np.searchsorted(np.union1d(ids, [0]), ids).astype(np.int32)


class Pool:
    """The tiles that crops are drawn from. Those that do not fit at first take turns."""

    def __init__(self, reader: TileReader, regions: Sequence[Region], seed: int) -> None:
        self._reader, self._regions = reader, regions
        self._order = np.random.default_rng(seed).permutation(len(regions))
        self.tiles: list[Tile] = []
        self._bytes = 0
        first = (regions[index] for index in self._order[:FIRST_LOAD_TILES])
        for tile in in_threads(reader.read, first, core_count()):
            if self._bytes + tile.nbytes > POOL_BYTES and self.tiles:
                break
            self._add(tile)
        self.class_pixels = np.array([tile.class_pixels for tile in self.tiles])

    def _add(self, tile: Tile) -> None:
        self.tiles.append(tile)
        self._bytes += tile.nbytes

    def turns(self, new_tiles: int, first_step: int, workers: int) -> Iterator[Self]:
        """The pool at each step, with `new_tiles` more read. Those given out do not change any more."""
        count = len(self._regions)
        # A run that carries on goes to tiles that it has not seen, unless all may yet fit.
        overflows = self._bytes / len(self.tiles) * count > POOL_BYTES
        places = itertools.count(len(self.tiles) + overflows * first_step * new_tiles)
        waiting = in_threads(
            self._reader.read, (self._regions[self._order[i % count]] for i in places), workers
        )
        while True:
            if len(self.tiles) < count:
                self.tiles = self.tiles.copy()
                for tile in itertools.islice(waiting, min(new_tiles, count - len(self.tiles))):
                    self._add(tile)
                while self._bytes > POOL_BYTES and len(self.tiles) > 1:
                    self._bytes -= self.tiles.pop(0).nbytes
                self.class_pixels = np.array([tile.class_pixels for tile in self.tiles])
            yield copy.copy(self)


class Rounds:
    """Every tile once, in a new order each round. Those that do not fit in memory are read each time."""

    def __init__(self, reader: TileReader, regions: Sequence[Region], seed: int) -> None:
        self._reader, self._regions, self._seed = reader, regions, seed
        self._kept: dict[int, Tile] = {}
        self._bytes, self._lock = 0, threading.Lock()

    def tile_at(self, turn: int) -> Tile:
        round_, place = divmod(turn, len(self._regions))
        index = int(_shuffled(len(self._regions), self._seed, round_)[place])
        tile = self._kept.get(index) or self._reader.read(self._regions[index])
        with self._lock:
            if index not in self._kept and self._bytes + tile.nbytes <= POOL_BYTES:
                self._kept[index] = tile
                self._bytes += tile.nbytes
        return tile


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, round_: int) -> NDArray[np.int64]:
    return np.random.default_rng([round_, seed]).permutation(count)

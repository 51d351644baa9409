"""Labelled regions at the network's resolution."""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.sample import Labels, Region, Sample
from agriseg.imagery.bands import RGB
from agriseg.imagery.open import PhotoImagery
from agriseg.imagery.photo import open_photo
from agriseg.imagery.pixels import NODATA, ArrayImagery, Imagery, Pixels, Window
from agriseg.jobs.batch import core_count
from agriseg.jobs.side_by_side import side_by_side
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
        self.card, self.teacher = card, teacher
        self._divisors: dict[Sample, list[float]] = {}

    def read(self, region: Region) -> Tile:
        with closing(region.sample.open_image()) as image:
            return self._tile(region, image)

    def read_each(self, regions: Sequence[Region], ahead_bytes: int = 0) -> Generator[Tile]:
        """The tiles in order, read on all cores.

        A mosaic that is stored in strips is decoded across its whole width for any block. So, of the first
        regions that fit in `ahead_bytes`, those that lie side by side are read in one go.
        """

        def read_row(places: list[int]) -> dict[int, Tile]:
            with closing(regions[places[0]].sample.open_image()) as image:
                return {place: self._tile(regions[place], image) for place in places}

        fitting = self._count_fitting(regions, ahead_bytes) if ahead_bytes else 0
        rows = defaultdict(list)
        for place, region in enumerate(regions[:fitting]):
            rows[region.sample, region.window.row].append(place)
        alone = [[place] for place in range(fitting, len(regions))]
        ready: dict[int, Tile] = {}
        with side_by_side(read_row, [*rows.values(), *alone], core_count()) as results:
            for place in range(len(regions)):
                if place not in ready:
                    ready |= next(results)
                yield ready.pop(place)

    def _count_fitting(self, regions: Sequence[Region], most_bytes: int) -> int:
        with closing(regions[0].sample.open_image()) as image:
            growth = max(1, 1 / math.prod(self._shrink(image)))
        pixels = np.cumsum([region.window.height * region.window.width for region in regions]) * growth
        return int(np.count_nonzero(pixels * (2 * len(self.card.bands) + 2) <= most_bytes))

    def _tile(self, region: Region, image: Imagery) -> Tile:
        sample, window = region.sample, region.window
        size = shrunk(window.height, window.width, self._shrink(image))
        pixels = self._pixels(region, image, size)
        labels = _resized(sample.read_labels(window), pixels.valid)
        spots, counts = _spots(labels.classes, len(self.card.classes))
        ground = self._ground(self.teacher, pixels) if self.teacher else None
        values = (pixels.values * STEPS_PER_UNIT).astype(np.uint16)
        place = f" at row {window.row}, column {window.col}" if window.row or window.col else ""
        return Tile(sample.name + place, values, pixels.valid, labels, spots, counts, ground)

    def _pixels(self, region: Region, image: Imagery, size: tuple[int, int]) -> Pixels:
        card, window = self.card, region.window
        is_whole = (window.height, window.width) == (image.height, image.width)
        if card.photo_side_px and is_whole and isinstance(image, PhotoImagery) and image.bands == RGB:
            image = _decoded_small(image, 2 * min(size))
            window = Window(0, 0, image.height, image.width)
        if region.sample not in self._divisors:
            self._divisors[region.sample] = list(band_divisors(card.scaling, image, card.bands).values())
        return rescale(image.read(window, card.bands), self._divisors[region.sample], size)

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


def _decoded_small(photo: PhotoImagery, least_side_px: int) -> Imagery:
    """A JPEG's decoder can do the first averaging itself, for far less than decoding every pixel."""
    # A reduction that leaves a remainder pads the picture, which would move it against its labels.
    most_reduction = math.gcd(photo.height, photo.width, 8)
    least_side_px = max(least_side_px, min(photo.height, photo.width) // most_reduction)
    rgb, valid = open_photo(photo.path).rgb_and_valid(least_side_px)
    valid = np.ones(rgb.shape[:2], bool) if valid is None else valid
    return ArrayImagery(photo.path, RGB, Pixels(np.moveaxis(rgb, 2, 0), valid))


def _resized(labels: Labels, valid: NDArray[np.bool_]) -> Labels:
    size = valid.shape[0], valid.shape[1]
    classes = np.where(valid, _nearest(labels.classes, size), np.uint8(NODATA))
    instances = None if labels.instances is None else _nearest(_renumbered(labels.instances), size)
    target = None if labels.target is None else _nearest(labels.target.view(np.uint8), size) > 0
    return Labels(classes, instances, target)


def _spots(classes: NDArray[np.uint8], class_count: int) -> tuple[list[NDArray[np.int32]], NDArray[np.int64]]:
    """For each class, the rows and columns of an even sample of its pixels, and how many it has in all."""
    spots, counts = [], []
    for class_id in range(class_count):
        places = np.flatnonzero(classes == class_id)
        sampled = places[:: len(places) // SPOTS_PER_CLASS + 1]
        spots.append(np.column_stack(np.divmod(sampled, classes.shape[1])).astype(np.int32))
        counts.append(len(places))
    return spots, np.array(counts)


def _nearest(plane: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _renumbered(ids: NDArray[np.int32]) -> NDArray[np.int32]:
    """Ids such as colours become small numbers, which can index tables."""
    return ids if ids.max() < 2**12 else np.searchsorted(np.union1d(ids, [0]), ids).astype(np.int32)

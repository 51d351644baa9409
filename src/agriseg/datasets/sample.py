"""The one form that every label format is read into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Imagery, Window

type Part = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Labels:
    """The truth for a window (H, W): class ids with NODATA where unlabelled, and object ids with 0 for none.

    `target` marks the photo's main leaf, where the labels tell it from other leaves.
    Where labels can overlap, `layers` holds all pixels of each class that was drawn, by its id.
    """

    classes: NDArray[np.uint8]
    instances: NDArray[np.int32] | None = None
    target: NDArray[np.bool_] | None = None
    layers: Mapping[int, NDArray[np.bool_]] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image, tile or whole mosaic. Nothing is read until it is asked for.

    Samples of one `group` (a plant, a field, copies of a photo) never lie on both sides of a split.
    """

    name: str
    group: str
    open_image: Callable[[], Imagery]
    read_labels: Callable[[Window], Labels]
    part: Part = "train"
    label_file: Path | None = None
    label_shape: tuple[int, int] | None = None
    """The height and width that the labels were made for, where they say so."""
    class_pixels: Mapping[Window, NDArray[np.int64]] | None = None
    """Pixels per class in each of `blocks`, if they were counted while the format was recognised."""


@dataclass(frozen=True)
class Region:
    """A whole photo or tile, or a block of a mosaic, with its pixels per class."""

    sample: Sample
    window: Window
    class_pixels: NDArray[np.int64] = field(compare=False)


@dataclass(frozen=True)
class Finding:
    """Something to know about a dataset. Training does not start while one `spoils` the model."""

    kind: str
    message: str
    spoils: bool = False


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and the names of their classes. `validation` and `test` are its own, if it has any."""

    path: Path
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    validation: tuple[Sample, ...] = ()
    test: tuple[Sample, ...] = ()
    format: str = ""
    findings: tuple[Finding, ...] = ()
    has_objects: bool = True
    """Whether the labels tell leaves apart. If not, `Labels.instances` are only the connected pieces."""
    is_uniform: bool = False
    """Whether all images are tiles of one size and kind, each at `path / name`, so that few need opening."""

    @property
    def every_sample(self) -> tuple[Sample, ...]:
        return (*self.samples, *self.validation, *self.test)


def blocks(height: int, width: int) -> list[Window]:
    """Cut an image into nearly equal windows. A small mosaic gets smaller ones, to have enough to split."""
    side = 512 if 1024 < max(height, width) <= 4096 else 1024
    rows, cols = (np.linspace(0, size, -(-size // side) + 1, dtype=int).tolist() for size in (height, width))
    return [
        Window(top, left, bottom - top, right - left)
        for top, bottom in pairwise(rows)
        for left, right in pairwise(cols)
    ]

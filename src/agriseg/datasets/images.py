"""The images of a dataset, and samples made from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.groups import group_by_name
from agriseg.datasets.layout import File
from agriseg.datasets.names import KeptNames
from agriseg.datasets.sample import Finding, Labels, Part, Sample
from agriseg.imagery.open import IMAGE_SUFFIXES, open_imagery
from agriseg.imagery.pixels import Imagery, Window

Item = TypeVar("Item")

MOST_READ = 2000
"""Of a larger dataset, this many samples are read before training, and the others when they are used."""


@dataclass(frozen=True)
class Folder:
    """A dataset's files, and what the caller says about them."""

    root: Path
    files: Sequence[File]
    kept: KeptNames | None
    classes: Sequence[str] | None
    instances: bool
    bands: Sequence[str] | None
    gsd_m: float | None

    @property
    def images(self) -> list[File]:
        return [file for file in self.files if file.role == "image" and file.suffix in IMAGE_SUFFIXES]

    def open_image(self, image: File) -> Imagery:
        return open_imagery(image.path, self.bands, self.gsd_m)

    def sample(
        self,
        image: File,
        label_file: Path,
        read_labels: Callable[[Window], Labels],
        label_shape: tuple[int, int] | None,
        class_pixels: Mapping[Window, NDArray[np.int64]] | None = None,
        part: Part | None = None,
    ) -> Sample:
        return Sample(
            image.name,
            group_by_name(image.name),
            lambda: self.open_image(image),
            read_labels,
            image.part or part or "train",
            label_file,
            label_shape,
            class_pixels,
        )


@dataclass(frozen=True)
class Reading:
    """What the reader of one format found."""

    format: str
    classes: tuple[str, ...]
    samples: Sequence[Sample]
    findings: Sequence[Finding]


def spread(items: Sequence[Item], most: int = MOST_READ) -> list[Item]:
    """At most `most` of the items, evenly spaced."""
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    ]

"""The images of a dataset, and samples made from them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.class_lists import KeptNames
from agriseg.datasets.groups import group_by_name
from agriseg.datasets.layout import File, Role, closest, pair, share_part
from agriseg.datasets.sample import Finding, Labels, Part, Sample
from agriseg.datasets.with_nir import WithNir
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES, open_imagery
from agriseg.imagery.pixels import Imagery, Window
from agriseg.jobs.side_by_side import side_by_side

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
    sensor: str | None = None

    @cached_property
    def images(self) -> list[File]:
        """A file whose name says NIR is an image of its own unless it has a namesake."""
        bands = set(self._nir.values())
        return [file for file in self._pictures("image", "nir") if file not in bands]

    def _pictures(self, *roles: Role) -> list[File]:
        return [file for file in self.files if file.role in roles and file.suffix in IMAGE_SUFFIXES]

    @cached_property
    def _nir(self) -> dict[File, File]:
        return pair(self._pictures("image"), self._pictures("nir"))

    @cached_property
    def _by_stem(self) -> dict[str, list[File]]:
        by_stem = defaultdict(list)
        for file in (*self.images, *self._pictures("label")):
            by_stem[file.path.stem.casefold()].append(file)
        return dict(by_stem)

    def image_called(self, name: str, source: File, part: Part | None = None) -> File | None:
        """The image that a label file names, perhaps by a path on another machine or with another ending."""
        wanted = PureWindowsPath(name.casefold())
        part = part or source.part

        def closeness(image: File) -> tuple[object, ...]:
            found = PureWindowsPath(image.name.casefold())
            folders = zip(reversed(found.parent.parts), reversed(wanted.parent.parts), strict=False)
            return (
                found.name == wanted.name,
                image.role == "image",
                len(list(takewhile(lambda names: names[0] == names[1], folders))),
                image.part == part,
                image.path.parent == source.path.parent,
                image.folders == source.folders,
            )

        namesakes = self._by_stem.get(wanted.stem, [])
        return closest(source, [file for file in namesakes if share_part(file.part, part)], closeness)

    def open_image(self, image: File) -> Imagery:
        if image in self._nir:
            return WithNir(image.path, self._nir[image].path, self.bands, self.gsd_m)
        if self._nir:
            raise InputError(
                f"{image.path}: it has no NIR file, as the others do. Add it, or remove the image."
            )
        return open_imagery(image.path, self.bands, self.gsd_m, self.sensor)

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
    has_objects: bool = True


def read_each[Item, Result](
    read: Callable[[Item], Result | Finding], items: Sequence[Item], findings: list[Finding]
) -> dict[Item, Result]:
    """Read the items on threads, and add those that cannot be read to `findings`."""

    def attempt(item: Item) -> Result | Finding:
        try:
            return read(item)
        except InputError as error:
            return Finding("unreadable", str(error), spoils=True)

    with side_by_side(attempt, items, most=len(items)) as results:
        outcomes = dict(zip(items, results, strict=True))
    findings += [outcome for outcome in outcomes.values() if isinstance(outcome, Finding)]
    return {item: outcome for item, outcome in outcomes.items() if not isinstance(outcome, Finding)}


def spread[Item](items: Sequence[Item], most: int = MOST_READ) -> list[Item]:
    """At most `most` of the items, evenly spaced."""
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    ]

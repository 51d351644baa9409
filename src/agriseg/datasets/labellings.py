"""Two labellings of the same images, which need not come with the images."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agriseg.datasets.class_lists import find_names
from agriseg.datasets.images import Folder
from agriseg.datasets.layout import describe, list_files, pair
from agriseg.datasets.mask_files import MASK_SUFFIXES
from agriseg.datasets.masks import read_masks
from agriseg.datasets.names import require_usable_names
from agriseg.datasets.open import NoLabelsError, read_dataset
from agriseg.datasets.sample import Dataset, Sample


def read_labelling(path: Path, images: Path, classes: Sequence[str] | None, instances: bool) -> Dataset:
    """Read a dataset, or masks alone, or outlines that were drawn on the dataset or image `images`."""
    if path.is_dir():
        with suppress(NoLabelsError):
            dataset = read_dataset(path, classes=classes, instances=instances)
            if dataset.every_sample or any(f.spoils and f.kind != "empty" for f in dataset.findings):
                return dataset
    labels = None if path == images else path
    return _read_bare_masks(path, classes, instances) or read_dataset(
        images, classes=classes, labels=labels, instances=instances
    )


def _read_bare_masks(path: Path, classes: Sequence[str] | None, instances: bool) -> Dataset | None:
    """Each mask stands in for its own image."""
    require_usable_names(classes)
    if not path.exists():
        return None
    files = list_files(path) if path.is_dir() else [describe(path, path.parent)]
    masks = [file for file in files if file.suffix in MASK_SUFFIXES]
    both = [replace(file, role="image") for file in masks] + [replace(file, role="label") for file in masks]
    reading = read_masks(Folder(path, both, find_names(path, files), classes, instances, None, None))
    if reading is None:
        return None
    return Dataset(path, reading.classes, tuple(reading.samples), findings=tuple(reading.findings))


def pair_samples(one: Dataset, other: Dataset) -> dict[Sample, Sample]:
    """The samples of two labellings that have the same name. Two single files are a pair, whatever theirs."""
    if one.path.is_file() and other.path.is_file() and len(one.every_sample) == len(other.every_sample) == 1:
        return {one.every_sample[0]: other.every_sample[0]}
    own, theirs = (
        {describe(data.path / sample.name, data.path): sample for sample in data.every_sample}
        for data in (one, other)
    )
    return {own[file]: theirs[match] for file, match in pair(list(own), list(theirs)).items()}

"""What a dataset's classes mean for a run: their ground, their match in an earlier model, the main leaf."""

from collections.abc import Sequence
from dataclasses import replace

from agriseg.datasets.names import is_ground
from agriseg.datasets.sample import Dataset, Labels, Region, Sample
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.models.card import Card

PLANT_NAMES = {"crop", "crops", "weed", "weeds"}
SPARSE_SHARE = 0.1


def require_ground(data: Dataset) -> None:
    """Every pixel gets a class, so a model of plants alone would call bare soil crop or weed."""
    if {name.casefold() for name in data.classes} <= PLANT_NAMES:
        raise InputError(
            f"{data.path}: only {' and '.join(data.classes)} are labelled, so the model would call "
            "bare ground one of them. Label some ground as soil too."
        )


def background_of(classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in classes if is_ground(name)) or (classes[0],)


def names_in(earlier: Card, classes: Sequence[str]) -> list[str]:
    """What an earlier model calls each class, whatever the case, the word for ground, or a lack of names."""
    known = {f"class_{index}": name for index, name in enumerate(earlier.classes)}
    known |= {name.casefold(): name for name in earlier.classes}
    ground = background_of(earlier.classes)[0]
    return [known.get(name.casefold(), ground if is_ground(name) else name) for name in classes]


def has_sparse_labels(regions: Sequence[Region]) -> bool:
    """Whether these are a few outlines on ground that is mostly unlabelled."""
    area = sum(region.window.height * region.window.width for region in regions)
    return bool(sum(region.class_pixels.sum() for region in regions) < SPARSE_SHARE * area)


def with_targets(data: Dataset) -> Dataset:
    """Read every mask's foreground as the photo's main leaf."""

    def marked(sample: Sample) -> Sample:
        def read(window: Window) -> Labels:
            labels = sample.read_labels(window)
            return replace(labels, target=(labels.classes > 0) & (labels.classes < len(data.classes)))

        return replace(sample, read_labels=read)

    samples, validation = (tuple(map(marked, part)) for part in (data.samples, data.validation))
    return replace(data, samples=samples, validation=validation)

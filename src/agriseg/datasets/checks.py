"""What is wrong with a dataset, and whether it would spoil a model."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.layout import some_of
from agriseg.datasets.open import raise_if_spoiled
from agriseg.datasets.rotation import check_rotation
from agriseg.datasets.sample import Dataset, Finding, Sample
from agriseg.datasets.split import leaks
from agriseg.datasets.survey import Survey, survey

_RARE_SHARE = 1e-4
_WIDEST_GSD_RATIO = 2


def require_trainable(dataset: Dataset) -> list[str]:
    """Raise InputError for what would spoil a model. Return the other findings, for the user."""
    findings = check(dataset)
    raise_if_spoiled(findings)
    notes = [finding.message for finding in findings]
    if dataset.test:
        notes.append(f"The {len(dataset.test)} image(s) of the test part are not trained on.")
    return notes


def check(dataset: Dataset) -> list[Finding]:
    """Every finding, the spoiling ones first."""
    found = survey(dataset)
    findings = [*dataset.findings, *found.findings]
    if found.samples:
        findings += [
            *_check_classes(dataset),
            *_check_imagery(dataset, found),
            *_check_copies(dataset, found),
            *check_rotation(dataset),
        ]
    return sorted(findings, key=lambda finding: not finding.spoils)


def class_pixels(dataset: Dataset, samples: Sequence[Sample]) -> NDArray[np.int64]:
    """The labelled pixels of each class in some of the dataset's samples."""
    found = survey(dataset).samples
    counts = (region.class_pixels for s in samples if s in found for region in found[s].regions)
    return sum(counts, np.zeros(len(dataset.classes), np.int64))


def _check_classes(dataset: Dataset) -> Iterator[Finding]:
    pixels = dict(zip(dataset.classes, class_pixels(dataset, dataset.samples).tolist(), strict=True))
    present = [name for name, count in pixels.items() if count]
    if len(present) < 2:
        held = f"only {present[0]} is" if present else "nothing is"
        yield Finding(
            "one_class",
            f"{dataset.path}: {held} labelled for training, so there is nothing to tell apart. "
            "Label at least two classes, one of them the ground.",
            spoils=True,
        )
        return
    if absent := [name for name in pixels if name not in present]:
        yield Finding("empty_class", f"No training pixel is {some_of(absent)}, so the model cannot learn it.")
    if rare := [name for name in present if pixels[name] < _RARE_SHARE * sum(pixels.values())]:
        yield Finding("rare_class", f"Under {_RARE_SHARE:.2%} of the labels are {some_of(rare)}.")


def _check_imagery(dataset: Dataset, found: Survey) -> Iterator[Finding]:
    first, *others = found.samples.values()
    if odd := next((other for other in others if set(other.bands) != set(first.bands)), None):
        yield Finding(
            "bands",
            f"{odd.path}: its bands are {', '.join(odd.bands)}, but those of "
            f"{first.sample.name} are {', '.join(first.bands)}. Use images with the same bands.",
            spoils=True,
        )
    sizes = [each.gsd_m for each in found.samples.values() if each.gsd_m]
    if sizes and max(sizes) > _WIDEST_GSD_RATIO * min(sizes):
        yield Finding("resolution", f"Pixels range from {min(sizes):.3g} m to {max(sizes):.3g} m.")


def _check_copies(dataset: Dataset, found: Survey) -> Iterator[Finding]:
    if leaked := leaks(dataset):
        pairs = some_of(f"{copy.name} = {held.name}" for copy, held in leaked)
        yield Finding(
            "duplicate_across_splits",
            f"{len(leaked)} training image(s) are duplicates or flipped copies of validation or test images, "
            f"and are left out of training: {pairs}.",
        )
    trained = {sample.group for sample in dataset.samples}
    if shared := sorted(trained & {sample.group for sample in (*dataset.validation, *dataset.test)}):
        yield Finding(
            "group_across_splits",
            "By their names, these are both trained on and held out, which flatters the scores: "
            f"{some_of(shared)}. Move each to one part.",
        )
    if within := [(a, b) for a, b in found.copies if a.part == b.part]:
        pairs = some_of(f"{a.name} = {b.name}" for a, b in within)
        yield Finding(
            "duplicate",
            f"{len(within)} pair(s) of images are duplicates, flipped copies or nearly the same, "
            f"and stay on one side of the split: {pairs}.",
        )

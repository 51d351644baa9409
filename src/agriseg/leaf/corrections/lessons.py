"""An album's corrections as a dataset, to teach the leaf model with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agriseg.datasets.groups import group_by_name
from agriseg.datasets.names import BACKGROUND
from agriseg.datasets.outlines import Drawing
from agriseg.datasets.sample import Dataset, Sample
from agriseg.errors import InputError
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import NODATA
from agriseg.leaf.corrections.album import Album, Entry
from agriseg.leaf.corrections.labels import IGNORE, LEAF

HELD_OUT_EVERY = 5
FEWEST_TO_HOLD_OUT = 3


def lessons(album: Album) -> Dataset:
    """Only checked photos are held out: on others, finding a leaf that nobody outlined is no mistake."""
    contents = album.contents()
    due = [album.name_of(item.path) for item in contents.waiting] + [entry.name for entry in contents.behind]
    if any(map(album.has_labels, due)):
        raise InputError("Some corrected photos have changed since they were measured. Measure them first.")
    corrected = [entry for entry in contents.entries if entry.is_corrected and not entry.failure]
    checked = require_checked(corrected)
    with_leaves = [entry.name for entry in checked if entry.measured and entry.measured.leaves]
    samples = [_sample(album, entry) for entry in corrected]
    held = _held_out([sample for sample in samples if sample.name in with_leaves])
    return Dataset(
        album.labels,
        (BACKGROUND, LEAF),
        tuple(sample for sample in samples if sample not in held),
        tuple(replace(sample, part="validation") for sample in held),
        format="LabelMe",
    )


def _held_out(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Whole plants, where the photos' names tell enough of them apart."""
    groups = list(dict.fromkeys(sample.group for sample in samples))
    if len(groups) >= FEWEST_TO_HOLD_OUT:
        return [sample for sample in samples if sample.group in groups[1::HELD_OUT_EVERY]]
    return samples[1::HELD_OUT_EVERY] if len(samples) >= FEWEST_TO_HOLD_OUT else []


def require_checked(entries: Sequence[Entry]) -> list[Entry]:
    if checked := [entry for entry in entries if entry.is_checked]:
        return checked
    raise InputError(
        "No photo is checked yet, so nothing shows what is not a leaf. "
        "Open a photo, put its outlines right, and tick “Checked”."
    )


def _sample(album: Album, entry: Entry) -> Sample:
    labels = album.label_file(entry.name)
    read = Drawing(labels.lesson(), {LEAF: 1, IGNORE: NODATA}, instances=True).read
    opened = partial(open_imagery, labels.photo)
    return Sample(entry.name, group_by_name(entry.name), opened, read, label_file=labels.path)

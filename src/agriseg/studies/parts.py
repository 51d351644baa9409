"""A study's data: one split for every run, and the test sets that training never sees."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from agriseg.datasets.checks import check
from agriseg.datasets.groups import group_by_name
from agriseg.datasets.layout import some_of
from agriseg.datasets.names import is_ground
from agriseg.datasets.open import open_dataset, raise_if_spoiled
from agriseg.datasets.sample import Dataset, Labels, Part, Region, Sample
from agriseg.datasets.split import leaks, partition, split
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES, open_imagery
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.batch import find_inputs
from agriseg.studies.spec import MAIN_TEST, ExtraTest, Source, Study
from agriseg.training.labels import background_of

DEFAULT_SHARES = (8, 1, 1)
VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Parts:
    """`training` has no test part, and each of `tests` has nothing else. The study's own comes first."""

    study: Study
    training: Dataset
    tests: dict[str, Dataset]
    bands: tuple[str, ...]
    description: str
    notes: list[str]
    opening: str = field(default_factory=lambda: uuid4().hex)

    @property
    def paths(self) -> list[Path]:
        sources = (self.study, *self.study.tests)
        return [path for source in sources for path in (source.data, source.labels) if path]

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the study travels to a cluster's worker, which opens the data once for all its runs."""
        return _on_worker, (self.study, self.opening)


_opened: dict[str, Parts] = {}
_OPENING = threading.Lock()


def _on_worker(study: Study, opening: str) -> Parts:
    with _OPENING:
        if opening not in _opened:
            _opened.clear()
            _opened[opening] = open_parts(study)
        return _opened[opening]


def open_parts(study: Study) -> Parts:
    data, how = _split(_open(study, study.classes), study)
    findings = check(data)
    raise_if_spoiled(findings)
    notes = [finding.message for finding in findings]
    # Validation chooses among a run's weights, so it may hold no copy of a test image either.
    copies = {copy for copy, _ in leaks(data)} | (_copies_across_test(data) - set(data.test))
    train, validation = (
        tuple(s for s in part if s not in copies) for part in (data.samples, data.validation)
    )
    if not train or not validation:
        raise InputError(f"{data.path}: its parts are copies of each other. Remove the copies.")
    training = replace(data, samples=train, validation=validation, test=(), findings=())
    tests = {MAIN_TEST: replace(training, samples=(), validation=(), test=data.test)}
    for extra in study.tests:
        tests[extra.name] = _open_extra(extra, study, training, notes)
    sizes = f"Images for training, validation and test: {len(train)}, {len(validation)}, {len(data.test)}"
    return Parts(study, training, tests, survey(data).samples[train[0]].bands, f"{sizes} ({how}).", notes)


def _open(source: Source, classes: Sequence[str] | None) -> Dataset:
    return open_dataset(
        source.data,
        classes=classes,
        bands=source.bands,
        sensor=source.sensor,
        labels=source.labels,
        gsd_m=source.gsd_m,
    )


def _split(data: Dataset, study: Study) -> tuple[Dataset, str]:
    """The three parts, and how they came about."""
    is_split = bool(data.test or data.validation)
    if shares := study.shares or (None if is_split or study.split else DEFAULT_SHARES):
        pooled = replace(data, samples=_marked(data.every_sample, "train"), validation=(), test=())
        how = ":".join(f"{share:g}" for share in shares) + " by field, plant or photo"
        return _deal(pooled, shares[1] / sum(shares), shares[2] / sum(shares), study.split_seed), how
    if not is_split:
        raise InputError(f'{data.path}: it has no test or val part to score on. Set split = "8:1:1".')
    if data.test and data.validation:
        return data, "the dataset's own split"
    data = replace(data, validation=(), test=_marked(data.test or data.validation, "test"))
    how = "tested on the dataset's own held-out part; validation is reserved from its training part"
    return _deal(data, VALIDATION_SHARE, 0, study.split_seed), how


def _deal(data: Dataset, validation: float, test: float, seed: int) -> Dataset:
    """Mosaics are too few to spare a whole one for validation, which takes blocks of them instead."""
    if not any(each.is_mosaic for each in survey(data).samples.values()):
        return partition(data, validation=validation, test=test, seed=seed)
    data = partition(data, validation=0, test=test, seed=seed) if test else data
    kept, held = split(data, validation / (1 - test), seed)
    if not held:
        raise InputError(f"{data.path}: there are too few labels to reserve any for validation. Label more.")
    return replace(data, samples=_samples(data, kept), validation=_marked(_samples(data, held), "validation"))


def _marked(samples: Sequence[Sample], part: Part) -> tuple[Sample, ...]:
    return tuple(replace(sample, part=part) for sample in samples)


def _copies_across_test(data: Dataset) -> set[Sample]:
    """Both samples of each pair of copies of which one alone is for testing."""
    tested = set(data.test)
    return {sample for pair in survey(data).copies if len(tested.intersection(pair)) == 1 for sample in pair}


def _samples(data: Dataset, regions: Sequence[Region]) -> tuple[Sample, ...]:
    by_sample: dict[Sample, list[Region]] = defaultdict(list)
    for region in regions:
        by_sample[region.sample].append(region)
    found = survey(data).samples
    return tuple(
        sample if len(own) == len(found[sample].regions) else _only(sample, own)
        for sample, own in by_sample.items()
    )


def _only(sample: Sample, regions: Sequence[Region]) -> Sample:
    """A mosaic that is labelled in some of its blocks alone."""

    def read_labels(window: Window) -> Labels:
        is_own = np.zeros(window[2:], bool)
        for region in regions:
            is_own[within(region.window, window)] = True
        return Labels(np.where(is_own, sample.read_labels(window).classes, np.uint8(NODATA)))

    counts = {region.window: region.class_pixels for region in regions}
    group = f"{sample.group} from {regions[0].window[:2]}"
    return replace(sample, group=group, read_labels=read_labels, class_pixels=counts)


def within(window: Window, frame: Window) -> tuple[slice, slice]:
    """Where `window` lies in an array that holds `frame`."""
    top, left = window.row - frame.row, window.col - frame.col
    return slice(max(top, 0), max(top + window.height, 0)), slice(max(left, 0), max(left + window.width, 0))


def _open_extra(extra: ExtraTest, study: Study, training: Dataset, notes: list[str]) -> Dataset:
    inherited = {"gsd"} if extra.bands or extra.sensor else {"gsd", "bands", "sensor"}
    source = extra.model_copy(update={key: getattr(extra, key) or getattr(study, key) for key in inherited})
    data = (
        _unlabelled(source, training)
        if extra.only_background
        else _open(source, extra.classes or training.classes)
    )
    ids_among(training.classes, data)
    samples = _marked(data.every_sample, "test")
    together = replace(training, test=samples)
    raise_if_spoiled(survey(together).findings)
    seen = _copies_across_test(together) & set(samples)
    if len(seen) == len(samples):
        raise InputError(f"{extra.data}: all its images are among the training data. Give other images.")
    if seen:
        names = some_of(sample.name for sample in samples if sample in seen)
        notes.append(f"Left out of {extra.name}, as copies of training or validation images: {names}.")
    return replace(data, samples=(), validation=(), test=tuple(s for s in samples if s not in seen))


def ids_among(classes: Sequence[str], test: Dataset) -> list[int]:
    """The place of each of a test set's classes among the study's, which must have them all."""
    ids = {name.casefold(): id_ for id_, name in enumerate(classes)}
    if is_ground(test.classes[0]):
        ids.setdefault(test.classes[0].casefold(), classes.index(background_of(classes)[0]))
    if unknown := [name for name in test.classes if name.casefold() not in ids]:
        raise InputError(
            f"{test.path}: the study has no class {some_of(unknown)}. Its classes are {', '.join(classes)}; "
            "name this test set's classes with those."
        )
    return [ids[name.casefold()] for name in test.classes]


def _unlabelled(source: Source, training: Dataset) -> Dataset:
    """Images in which every pixel is background."""
    ground = training.classes.index(background_of(training.classes)[0])
    samples = tuple(
        Sample(
            str(image.name),
            group_by_name(f"{image.name}{image.path.suffix}"),
            partial(open_imagery, image.path, source.bands, source.gsd_m, source.sensor),
            lambda window: Labels(np.full(window[2:], ground, np.uint8)),
        )
        for image in find_inputs(source.data, IMAGE_SUFFIXES)
    )
    return Dataset(source.data, training.classes, samples, has_objects=False)

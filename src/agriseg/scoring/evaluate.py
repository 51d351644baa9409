"""Score a model on labelled data, at the labels' own resolution."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.checks import class_pixels
from agriseg.datasets.names import is_ground
from agriseg.datasets.open import open_dataset, raise_if_spoiled
from agriseg.datasets.rotation import check_rotation
from agriseg.datasets.sample import Dataset, Labels, Sample
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.batch import PathLike, Progress, no_progress
from agriseg.models.classify import classify, photo_classes, see_whole
from agriseg.models.model import Model, ModelLike, load_model
from agriseg.scoring.confusion import count_overlapping, count_pairs
from agriseg.scoring.instances import boundary_f1, count_outlines, leaf_count, symmetric_best_dice
from agriseg.scoring.result import Evaluation, SampleScore

_MOSAIC_TILE = 512, 512
"""A mosaic's outlines get the tolerance of a tile of this size."""


def evaluate(
    model: ModelLike,
    data: PathLike | Dataset,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
    outlines: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score a dataset's test part, or else its validation part, or else all of it.

    Classes match by name. Masks without names are taken to use the model's ids, unless `classes` names them.
    `outlines` adds the boundary F1 score of the outlines between classes.
    """
    loaded = load_model(model)
    of_leaves = instances or "instances" in loaded.card.outputs
    if not isinstance(data, Dataset):
        names = classes or loaded.card.classes
        data = open_dataset(data, classes=names, bands=bands, labels=labels, instances=of_leaves, gsd_m=gsd_m)
    samples = data.test or data.validation or data.samples
    notes = _check(data, samples)
    match = _match_classes(loaded, data, samples, are_named=classes is not None)
    # The connected pieces of a class mask are single leaves only on the caller's word.
    of_leaves = instances or (of_leaves and data.has_objects)
    scores = []
    for done, sample in enumerate(samples, start=1):
        found = survey(data).samples[sample]
        outline_shape = (_MOSAIC_TILE if found.is_mosaic else found.shape) if outlines else None
        scores.append(_score(loaded, sample, match, of_leaves, outline_shape, notes))
        progress("Scoring", done / len(samples))
    if not (scored := tuple(score for score in scores if score.matrix.any())):
        raise InputError(f"{data.path}: no pixel is both labelled and imaged, so there is nothing to score.")
    return Evaluation(match.names, scored, list(dict.fromkeys(notes)))


def _check(data: Dataset, samples: Sequence[Sample]) -> list[str]:
    """Refuse labels that do not lie on their photos, and give the notes on how the others were read."""
    findings = [*data.findings, *survey(data).findings, *check_rotation(survey(data))]
    raise_if_spoiled(findings)
    notes = [finding.message for finding in findings]
    if len(samples) < len(data.every_sample):
        notes.append(f"Only the dataset's {samples[0].part} part was scored.")
    return notes


class _Match(NamedTuple):
    """The classes that are scored, and tables from the dataset's ids and from the model's to theirs."""

    names: tuple[str, ...]
    true_ids: NDArray[np.uint8]
    predicted_ids: NDArray[np.uint8]


def _match_classes(model: Model, data: Dataset, samples: Sequence[Sample], are_named: bool) -> _Match:
    card = model.card
    own = {name.casefold(): name for name in card.classes}
    true = [own.get(name.casefold(), name) for name in data.classes]
    if true[0] not in card.classes and is_ground(true[0]) and card.background:
        true[0] = card.background[0]
    if unknown := [name for name in true if name not in card.classes]:
        raise InputError(
            f"{data.path}: the model {model.name} has no class {', '.join(unknown)}. "
            f"Its classes are {', '.join(card.classes)}; name the masks' ids with these in --classes."
        )
    # Where labels outline whole leaves, a lesion is part of its leaf.
    pixels = class_pixels(data, samples)
    labelled = [name for name, count in zip(true, pixels, strict=True) if count or are_named]
    merged = {"lesion": "leaf"} if "leaf" in true and "lesion" not in labelled else {}
    names = tuple(name for name in card.classes if name not in merged)

    def table(classes: Sequence[str]) -> NDArray[np.uint8]:
        ids = [names.index(merged.get(name, name)) for name in classes]
        return np.array(ids + [NODATA] * (NODATA + 1 - len(ids)), np.uint8)

    return _Match(names, table(true), table(card.classes))


def _score(
    model: Model,
    sample: Sample,
    match: _Match,
    of_leaves: bool,
    outline_shape: tuple[int, int] | None,
    notes: list[str],
) -> SampleScore:
    leaf_scores = {}
    with closing(sample.open_image()) as imagery:
        parts = classify(model, imagery, notes)
        if of_leaves:
            scores, valid = see_whole(model, imagery)
            leaf_scores = _score_leaves(scores.instances, sample.read_labels(Window(0, 0, *valid.shape)))
            parts = photo_classes(scores, valid) if model.card.photo_side_px else parts
        return _count(sample, parts, match, outline_shape, leaf_scores)


def _count(
    sample: Sample,
    parts: Iterable[tuple[Window, NDArray[np.uint8]]],
    match: _Match,
    outline_shape: tuple[int, int] | None,
    leaf_scores: dict[str, float],
) -> SampleScore:
    count = len(match.names)
    plain, overlapping, outlines = [], [], []
    for window, part in parts:
        labels = sample.read_labels(window)
        truth, predicted = match.true_ids[labels.classes], match.predicted_ids[part]
        plain.append(count_pairs(truth, predicted, count))
        if labels.layers is not None:
            layers = [(int(match.true_ids[id_]), marked) for id_, marked in labels.layers.items()]
            overlapping.append(count_overlapping(truth, layers, predicted, count))
        if outline_shape:
            scored = (truth != NODATA) & (predicted != NODATA)
            outlines.append(count_outlines(predicted, truth, scored, outline_shape))
    totals = (np.sum(counts, axis=0) if counts else None for counts in (overlapping, outlines))
    return SampleScore(
        sample.name, sample.group, np.sum(plain, axis=0), next(totals), next(totals), leaf_scores
    )


def _score_leaves(leaves: NDArray[np.int32], labels: Labels) -> dict[str, float]:
    if labels.instances is None:
        return {}
    found = cv2.resize(leaves, labels.instances.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    found[(labels.classes == NODATA) & (labels.instances == 0)] = 0
    return {
        "sbd": symmetric_best_dice(found, labels.instances),
        "count_error": abs(leaf_count(found) - leaf_count(labels.instances)),
        "boundary_f1": boundary_f1(found, labels.instances),
    }

"""Score a model, or a second labelling, on labelled data, at the labels' own resolution."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from agriseg.datasets.checks import class_pixels
from agriseg.datasets.names import is_ground
from agriseg.datasets.open import raise_if_spoiled, read_dataset
from agriseg.datasets.rotation import check_rotation
from agriseg.datasets.sample import Dataset, Sample
from agriseg.datasets.survey import Surveyed, survey
from agriseg.errors import InputError
from agriseg.jobs.batch import PathLike, Progress, no_progress
from agriseg.jobs.side_by_side import MOST_IMAGES, side_by_side
from agriseg.models.classify import classify, photo_classes, see_whole
from agriseg.models.model import BUNDLED, Model, ModelLike, load_model
from agriseg.scoring.agreement import is_labelling, score_agreement
from agriseg.scoring.counting import Match, count_sample, id_table
from agriseg.scoring.result import Evaluation, SampleScore

_SMALL_PIXELS = 25e6
_MOSAIC_TILE = 512, 512
"""A mosaic's outlines get the tolerance of a tile of this size."""


def evaluate(
    model: ModelLike,
    data: PathLike | Dataset,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
    outlines: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score a dataset's test part, or else its validation part, or else all of it.

    Classes match by name. Masks without names are taken to use the model's ids, unless `classes` names them.
    `outlines` adds the boundary F1 score of the outlines between classes.
    If `model` is a folder or file of labels, their agreement with those of `data` is scored.
    """
    if not isinstance(model, Model) and str(model) not in BUNDLED and is_labelling(Path(model)):
        truth = data if isinstance(data, Dataset) else Path(data)
        label_path = None if labels is None else Path(labels)
        return score_agreement(Path(model), truth, classes, label_path, instances, outlines, progress)
    loaded = load_model(model)
    of_leaves = instances or "instances" in loaded.card.outputs
    if isinstance(data, Dataset):
        whole = dataset = data
    else:
        names = classes or loaded.card.classes
        whole = read_dataset(
            data, classes=names, bands=bands, sensor=sensor, labels=labels, instances=of_leaves, gsd_m=gsd_m
        )
        dataset = replace(whole, samples=_scored_part(whole), validation=(), test=())  # Opens no others.
    samples, notes = _scored_part(dataset), _check(dataset)
    if len(samples) < len(whole.every_sample):
        notes.append(f"Only the dataset's {samples[0].part} part was scored.")
    match = _match_classes(loaded, dataset, samples, are_named=classes is not None)
    # The connected pieces of a class mask are single leaves only on the caller's word.
    of_leaves = instances or (of_leaves and dataset.has_objects)
    scores = _score_all(dataset, partial(_score, loaded, match, of_leaves, outlines), notes, progress)
    return Evaluation(match.names, scores, list(dict.fromkeys(notes)))


def _scored_part(data: Dataset) -> tuple[Sample, ...]:
    return data.test or data.validation or data.samples


def _check(data: Dataset) -> list[str]:
    """Refuse labels that do not lie on their photos, and give the notes on how the others were read."""
    raise_if_spoiled(data.findings)
    findings = [*data.findings, *survey(data).findings, *check_rotation(data)]
    raise_if_spoiled(findings)
    return [finding.message for finding in findings]


def _match_classes(model: Model, data: Dataset, samples: Sequence[Sample], are_named: bool) -> Match:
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
    tables = (
        id_table([names.index(merged.get(name, name)) for name in each]) for each in (true, card.classes)
    )
    return Match(names, *tables)


def _score_all(
    data: Dataset,
    score: Callable[[Surveyed], tuple[SampleScore, list[str]]],
    notes: list[str],
    progress: Progress,
) -> tuple[SampleScore, ...]:
    """Leave out the images in which nothing counts. Remarks are added to `notes`."""
    found = [survey(data).samples[sample] for sample in _scored_part(data)]
    are_small = all(math.prod(each.shape) <= _SMALL_PIXELS and not each.is_mosaic for each in found)
    scores = []
    with side_by_side(score, found, MOST_IMAGES if are_small else 1) as results:
        for done, (counts, remarks) in enumerate(results, start=1):
            if counts.matrix.any():
                scores.append(counts)
            notes += remarks
            progress("Scoring", done / len(found))
    if not scores:
        raise InputError(f"{data.path}: no pixel is both labelled and imaged, so there is nothing to score.")
    return tuple(scores)


def _score(
    model: Model, match: Match, of_leaves: bool, outlines: bool, found: Surveyed
) -> tuple[SampleScore, list[str]]:
    outline_shape = (_MOSAIC_TILE if found.is_mosaic else found.shape) if outlines else None
    notes: list[str] = []
    with closing(found.sample.open_image()) as imagery:
        parts, leaves = classify(model, imagery, notes), None
        if of_leaves:
            scores, valid = see_whole(model, imagery)
            leaves = scores.instances
            parts = photo_classes(scores, valid) if model.card.photo_side_px else parts
        return count_sample(found.sample, parts, match, outline_shape, leaves, found.shape), notes

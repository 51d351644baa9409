"""Score a model on labelled data, at the labels' own resolution."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.open import open_dataset
from agriseg.datasets.sample import Dataset, Labels, Sample
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.batch import PathLike, Progress, no_progress
from agriseg.models.card import Card
from agriseg.models.classify import classify, photo_classes, see_whole
from agriseg.models.model import Model, ModelLike, load_model
from agriseg.scoring.confusion import Confusion, count_pairs
from agriseg.scoring.instances import boundary_f1, leaf_count, symmetric_best_dice

WORST_SHOWN = 5


@dataclass(frozen=True)
class Evaluation:
    """`leaves` holds the means of `sbd`, `count_error` and `boundary_f1` where single leaves were scored."""

    confusion: Confusion
    images: int
    worst: dict[str, float]
    leaves: dict[str, float]
    notes: list[str]

    @property
    def miou(self) -> float:
        return self.confusion.miou

    @property
    def iou(self) -> dict[str, float | None]:
        return self.confusion.iou

    def as_dict(self) -> dict[str, Any]:
        worst = [{"image": name, "miou": miou} for name, miou in self.worst.items()]
        details = {
            "classes": self.confusion.classes,
            "images": self.images,
            "worst": worst,
            "notes": self.notes,
        }
        return self.confusion.as_dict() | self.leaves | details


def evaluate(
    model: ModelLike,
    data: PathLike | Dataset,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score a dataset's test part, or else its validation part, or else all of it.

    Classes match by name. Masks without names are taken to use the model's ids, unless `classes` names them.
    """
    loaded = load_model(model)
    if not isinstance(data, Dataset):
        data = _open(loaded.card, data, classes, instances, bands=bands, labels=labels, gsd_m=gsd_m)
    samples = data.test or data.validation or data.samples
    notes = [f"Only the dataset's {samples[0].part} part was scored."] * (
        len(samples) < len(data.every_sample)
    )
    names, renumber = _match_classes(loaded, data)
    matrices, leaf_scores = {}, []
    of_leaves = instances or "instances" in loaded.card.outputs
    for done, sample in enumerate(samples, start=1):
        matrices[sample], scores = _score(loaded, sample, renumber, len(names), of_leaves, notes)
        if scores:
            leaf_scores.append(scores)
        progress("Scoring", done / len(samples))
    each = {sample.name: Confusion(names, matrix).miou for sample, matrix in matrices.items() if matrix.any()}
    if not each:
        raise InputError(f"{data.path}: no pixel is both labelled and imaged, so there is nothing to score.")
    return Evaluation(
        Confusion(names, np.sum(list(matrices.values()), axis=0)),
        len(each),
        {name: each[name] for name in sorted(each, key=each.__getitem__)[:WORST_SHOWN]},
        {key: float(np.mean([s[key] for s in leaf_scores])) for key in (leaf_scores or [{}])[0]},
        list(dict.fromkeys(notes)),
    )


def _open(
    card: Card, path: PathLike, classes: Sequence[str] | None, instances: bool, **options: Any
) -> Dataset:
    """For a model of single leaves, masks whose values cannot be its classes hold one value per leaf."""
    of_leaves = "instances" in card.outputs
    if not instances and not (of_leaves and len(classes or card.classes) == 2):
        try:
            return open_dataset(path, classes=classes or card.classes, **options)
        except InputError:
            if classes or not of_leaves:
                raise
    return open_dataset(path, classes=classes or card.classes[:2], instances=True, **options)


def _match_classes(model: Model, data: Dataset) -> tuple[tuple[str, ...], NDArray[np.uint8]]:
    """The classes that are scored, the dataset's first, and a table from the model's ids to theirs."""
    card = model.card
    if unknown := [name for name in data.classes if name not in card.classes]:
        raise InputError(
            f"{data.path}: the model {model.name} has no class {', '.join(unknown)}. "
            f"Its classes are {', '.join(card.classes)}; name the masks' ids with these in --classes."
        )
    # Where labels outline whole leaves, a lesion is part of its leaf.
    own = [
        "leaf" if name == "lesion" and "leaf" in data.classes and name not in data.classes else name
        for name in card.classes
    ]
    names = tuple(dict.fromkeys([*data.classes, *own]))
    renumber = np.full(NODATA + 1, NODATA, np.uint8)
    renumber[: len(own)] = [names.index(name) for name in own]
    return names, renumber


def _score(
    model: Model, sample: Sample, renumber: NDArray[np.uint8], count: int, of_leaves: bool, notes: list[str]
) -> tuple[NDArray[np.int64], dict[str, float]]:
    """One sample's confusion matrix, and the scores of its single leaves if it has any labelled."""
    matrix, leaf_scores = np.zeros((count, count), np.int64), {}
    with closing(sample.open_image()) as imagery:
        parts = classify(model, imagery, notes)
        if of_leaves:
            scores, valid = see_whole(model, imagery)
            parts = photo_classes(scores, valid)
            leaf_scores = _score_leaves(scores.instances, sample.read_labels(Window(0, 0, *valid.shape)))
        for window, predicted in parts:
            matrix += count_pairs(sample.read_labels(window).classes, renumber[predicted], count)
    return matrix, leaf_scores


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

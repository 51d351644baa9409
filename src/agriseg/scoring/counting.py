"""One sample's labels against a model's classes or another labelling's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.sample import Labels, Sample
from agriseg.imagery.pixels import NODATA, Window
from agriseg.scoring.confusion import count_overlapping, count_pairs
from agriseg.scoring.instances import boundary_f1, count_outlines, leaf_count, symmetric_best_dice
from agriseg.scoring.result import SampleScore


class Match(NamedTuple):
    """The classes that are scored, and tables from the true ids and from the predicted ones to theirs."""

    names: tuple[str, ...]
    true_ids: NDArray[np.uint8]
    predicted_ids: NDArray[np.uint8]


def id_table(ids: Sequence[int]) -> NDArray[np.uint8]:
    return np.array([*ids, *[NODATA] * (NODATA + 1 - len(ids))], np.uint8)


def count_sample(
    sample: Sample,
    parts: Iterable[tuple[Window, NDArray[np.uint8]]],
    match: Match,
    outline_shape: tuple[int, int] | None,
    leaves: NDArray[np.int32] | None,
    shape: tuple[int, int],
) -> SampleScore:
    """`parts` cover the image of this `shape` once. Outlines get the tolerance of `outline_shape`, if any."""
    count = len(match.names)
    plain, overlapping, outlines = [], [], []
    for window, part in parts:
        labels = sample.read_labels(window)
        truth, predicted = match.true_ids.take(labels.classes), match.predicted_ids.take(part)
        plain.append(count_pairs(truth, predicted, count))
        if labels.layers is not None:
            layers = [(int(match.true_ids[id_]), marked) for id_, marked in labels.layers.items()]
            overlapping.append(count_overlapping(truth, layers, predicted, count))
        if outline_shape:
            scored = (truth != NODATA) & (predicted != NODATA)
            outlines.append(count_outlines(predicted, truth, scored, outline_shape))
    return SampleScore(
        sample.name,
        sample.group,
        np.sum(plain, axis=0),
        np.sum(overlapping, axis=0) if overlapping else None,
        np.sum(outlines, axis=0) if outlines else None,
        {} if leaves is None else _score_leaves(leaves, sample.read_labels(Window(0, 0, *shape))),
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

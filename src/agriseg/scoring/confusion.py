"""One confusion matrix, and every score that derives from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import NODATA


def count_pairs(truth: NDArray[np.uint8], predicted: NDArray[np.uint8], classes: int) -> NDArray[np.int64]:
    """Pixels by true class (rows) and predicted class, leaving out those that are NODATA in either."""
    scored = (truth != NODATA) & (predicted != NODATA)
    pairs = truth[scored].astype(np.uint16) * classes + predicted[scored]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def count_overlapping(
    truth: NDArray[np.uint8],
    layers: Iterable[tuple[int, NDArray[np.bool_]]],
    predicted: NDArray[np.uint8],
    classes: int,
) -> NDArray[np.int64]:
    """As `count_pairs`, where `layers` give pixels further true classes: each an id and its pixels.

    This is the Agriculture-Vision challenge's rule. A prediction that is one of a pixel's labels is a hit
    for all of them, and any other is a miss for all of them.
    """
    covered = [(id_, marked & (truth != id_)) for id_, marked in layers]
    is_shared = np.logical_or.reduce([np.zeros(truth.shape, bool), *(marked for _, marked in covered)])
    is_shared &= (truth != NODATA) & (predicted != NODATA)
    matrix = count_pairs(truth[~is_shared], predicted[~is_shared], classes)
    labels = [np.where(marked[is_shared], id_, NODATA).astype(np.uint8) for id_, marked in covered]
    labels.append(truth[is_shared])
    answer = predicted[is_shared]
    is_hit = np.any(np.equal(labels, answer), axis=0)
    return sum((count_pairs(label, np.where(is_hit, label, answer), classes) for label in labels), matrix)


@dataclass(frozen=True)
class Confusion:
    """Scores are fractions, or None where they would be 0/0. Means skip classes that never occur."""

    classes: tuple[str, ...]
    matrix: NDArray[np.int64]

    @property
    def iou(self) -> dict[str, float | None]:
        return self._hits_over(self.matrix.sum(0) + self.matrix.sum(1) - self.matrix.diagonal())

    @property
    def recall(self) -> dict[str, float | None]:
        return self._hits_over(self.matrix.sum(1))

    @property
    def precision(self) -> dict[str, float | None]:
        return self._hits_over(self.matrix.sum(0))

    @property
    def f1(self) -> dict[str, float | None]:
        """Also called Dice."""
        return self._hits_over((self.matrix.sum(0) + self.matrix.sum(1)) / 2)

    @property
    def miou(self) -> float:
        return self._mean(self.iou)

    @property
    def pixel_accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    @property
    def mean_recall(self) -> float:
        """Also called mean pixel accuracy, MPA."""
        return self._mean(self.recall)

    @property
    def mean_precision(self) -> float:
        return self._mean(self.precision)

    @property
    def mean_f1(self) -> float:
        return self._mean(self.f1)

    @property
    def kappa(self) -> float | None:
        """Cohen's: agreement beyond what chance gives. None where both sides hold one and the same class."""
        shares = self.matrix / self.matrix.sum()
        by_chance = float(shares.sum(0) @ shares.sum(1))
        return (self.pixel_accuracy - by_chance) / (1 - by_chance) if by_chance < 1 else None

    def _hits_over(self, totals: NDArray[Any]) -> dict[str, float | None]:
        return {
            name: float(hits / total) if total else None
            for name, hits, total in zip(self.classes, self.matrix.diagonal(), totals, strict=True)
        }

    def _mean(self, scores: dict[str, float | None]) -> float:
        return float(np.mean([scores[name] or 0 for name, iou in self.iou.items() if iou is not None]))

    def as_dict(self) -> dict[str, Any]:
        return {
            "miou": self.miou,
            "pixel_accuracy": self.pixel_accuracy,
            "mean_recall": self.mean_recall,
            "mean_precision": self.mean_precision,
            "mean_f1": self.mean_f1,
            "kappa": self.kappa,
            "iou": self.iou,
            "recall": self.recall,
            "precision": self.precision,
            "f1": self.f1,
            "confusion": self.matrix.tolist(),
        }

"""One confusion matrix, and every score that derives from it."""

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
        return self._hits_over((self.matrix.sum(0) + self.matrix.sum(1)) / 2)

    @property
    def miou(self) -> float:
        return self._mean(self.iou)

    @property
    def pixel_accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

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
            "mean_recall": self._mean(self.recall),
            "mean_precision": self._mean(self.precision),
            "mean_f1": self._mean(self.f1),
            "iou": self.iou,
            "recall": self.recall,
            "precision": self.precision,
            "f1": self.f1,
            "confusion": self.matrix.tolist(),
        }

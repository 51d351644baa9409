"""What `evaluate` gives: each sample's counts, and the scores of them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.scoring.confusion import Confusion
from agriseg.scoring.instances import f1_of_outlines

WORST_SHOWN = 5


@dataclass(frozen=True)
class SampleScore:
    """One image's counts. They add up, so that groups can be resampled for a bootstrap."""

    name: str
    group: str
    matrix: NDArray[np.int64]
    overlap_matrix: NDArray[np.int64] | None
    """By the rule of `count_overlapping`, if the labels can give a pixel several classes."""
    outlines: NDArray[np.int64] | None
    """As `count_outlines` gives them, if they were asked for."""
    leaves: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    classes: tuple[str, ...]
    samples: tuple[SampleScore, ...]
    notes: list[str]

    @cached_property
    def confusion(self) -> Confusion:
        """With one true class per pixel."""
        return Confusion(self.classes, np.sum([sample.matrix for sample in self.samples], axis=0))

    @cached_property
    def overlap(self) -> Confusion | None:
        """By the Agriculture-Vision challenge's rule, if the labels can give a pixel several classes."""
        matrices = [s.overlap_matrix for s in self.samples if s.overlap_matrix is not None]
        return Confusion(self.classes, np.sum(matrices, axis=0)) if matrices else None

    @property
    def miou(self) -> float:
        return self.confusion.miou

    @property
    def iou(self) -> dict[str, float | None]:
        return self.confusion.iou

    @property
    def images(self) -> int:
        return len(self.samples)

    @property
    def outline_f1(self) -> float | None:
        """The boundary F1 score of the outlines between classes, if it was asked for."""
        counts = [sample.outlines for sample in self.samples if sample.outlines is not None]
        return f1_of_outlines(np.sum(counts, axis=0)) if counts else None

    @property
    def leaves(self) -> dict[str, float]:
        """The means of `sbd`, `count_error` and `boundary_f1`, where single leaves were scored."""
        scored = [sample.leaves for sample in self.samples if sample.leaves]
        return {key: float(np.mean([scores[key] for scores in scored])) for key in (scored or [{}])[0]}

    @property
    def worst(self) -> dict[str, float]:
        """The mIoU of the images with the lowest."""
        each = {sample.name: Confusion(self.classes, sample.matrix).miou for sample in self.samples}
        return {name: each[name] for name in sorted(each, key=each.__getitem__)[:WORST_SHOWN]}

    def as_dict(self) -> dict[str, Any]:
        scores = self.confusion.as_dict() | self.leaves
        if self.overlap:
            scores |= {"overlap_miou": self.overlap.miou, "overlap_iou": self.overlap.iou}
        if self.outline_f1 is not None:
            scores["outline_f1"] = self.outline_f1
        worst = [{"image": name, "miou": miou} for name, miou in self.worst.items()]
        return scores | {"classes": self.classes, "images": self.images, "worst": worst, "notes": self.notes}

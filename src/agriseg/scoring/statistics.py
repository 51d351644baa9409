"""Whether one set of scores differs from another by more than noise. All tests are two-sided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from agriseg.scoring.student import two_sided_p

RESAMPLES = 2000
_NO_SPREAD = 1e-12
"""A smaller deviation is rounding error, which must not pass for certainty."""


@dataclass(frozen=True)
class Spread:
    """The mean of some values and their sample standard deviation, which one value does not have."""

    mean: float
    std: float | None
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        std = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), std, len(values))


@dataclass(frozen=True)
class TTest:
    t: float
    freedom: float

    @property
    def p(self) -> float:
        return two_sided_p(self.t, self.freedom)


def paired_test(a: Sequence[float], b: Sequence[float]) -> TTest | None:
    """As with the other tests, there is no result without a spread to measure the gap by."""
    gaps = Spread.of([one - other for one, other in zip(a, b, strict=True)]) if a else None
    if gaps is None or gaps.std is None or gaps.std < _NO_SPREAD:
        return None
    return TTest(gaps.mean / gaps.std * math.sqrt(gaps.count), gaps.count - 1)


def student_test(a: Spread, b: Spread) -> TTest | None:
    """Unpaired, with equal variances."""
    d = cohens_d(a, b)
    return None if d is None else TTest(d / math.sqrt(1 / a.count + 1 / b.count), a.count + b.count - 2)


def welch_test(a: Spread, b: Spread) -> TTest | None:
    if a.std is None or b.std is None or max(a.std, b.std) < _NO_SPREAD:
        return None
    one, other = a.std**2 / a.count, b.std**2 / b.count
    freedom = (one + other) ** 2 / (one**2 / (a.count - 1) + other**2 / (b.count - 1))
    return TTest((a.mean - b.mean) / math.sqrt(one + other), freedom)


def cohens_d(a: Spread, b: Spread) -> float | None:
    """The gap in pooled standard deviations."""
    if a.std is None or b.std is None or max(a.std, b.std) < _NO_SPREAD:
        return None
    pooled = ((a.count - 1) * a.std**2 + (b.count - 1) * b.std**2) / (a.count + b.count - 2)
    return (a.mean - b.mean) / math.sqrt(pooled)


def bonferroni(p: float, comparisons: int) -> float:
    return min(1.0, comparisons * p)


def resampled_shares(hits: NDArray[Any], totals: NDArray[Any]) -> NDArray[np.float64]:
    """A bootstrap of counts (runs, groups, K): hits over totals (RESAMPLES, runs, K), with NaN for 0/0.

    Every call redraws the groups in the same way, so two networks' results can be subtracted.
    """
    counts = np.array([hits, totals], np.float64)
    groups, random = hits.shape[1], np.random.default_rng(0)
    draws = (np.bincount(random.integers(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    sums = np.array([times.astype(np.float64) @ counts for times in draws])
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[:, 0] / sums[:, 1])


def interval(resampled: NDArray[np.float64], alpha: float) -> tuple[float, float]:
    """The percentile interval that leaves out a share `alpha`."""
    low, high = np.quantile(resampled, [alpha / 2, 1 - alpha / 2])
    return float(low), float(high)

"""The worked values are from the AgriFusion paper's summaries, and from invented scores."""

import numpy as np
import pytest
from scipy import stats

from agriseg.scoring.statistics import (
    Spread,
    bonferroni,
    cohens_d,
    interval,
    paired_test,
    resampled_shares,
    student_test,
    welch_test,
)

A, B = [93.2, 93.5, 93.3, 93.4, 93.35], [91.0, 91.3, 90.8, 91.1, 91.0]


def test_the_worked_example():
    a, b = Spread.of(A), Spread.of(B)
    assert (a.std, b.std) == pytest.approx((0.111803, 0.181659), abs=1e-6)
    paired, welch = paired_test(A, B), welch_test(a, b)
    assert (paired.t, paired.freedom, paired.p) == pytest.approx((41.4888, 4, 2.017e-6), rel=3e-4)
    assert (welch.t, welch.freedom, welch.p) == pytest.approx((24.2154, 6.650, 9.806e-8), rel=3e-4)
    assert (bonferroni(paired.p, 6), bonferroni(0.3, 6)) == (6 * paired.p, 1)


@pytest.mark.parametrize(
    ("miou", "f1", "expected"),
    [
        ((40.60, 0.33), (55.14, 0.41), (28.46, 45.002, 6.564e-11, 7.380e-12, 1.064e-10)),
        ((44.88, 0.35), (59.21, 0.42), (13.98, 22.100, 1.856e-8, 1.845e-10, 3.396e-8)),
        ((35.50, 0.40), (50.18, 0.45), (40.00, 63.245, 4.344e-12, 9.254e-13, 4.177e-11)),
        ((43.43, 0.30), (57.35, 0.36), (20.26, 32.040, 9.807e-10, 1.635e-11, 1.057e-9)),
        ((45.46, 0.31), (60.19, 0.37), (13.03, 20.609, 3.219e-8, 2.344e-10, 3.656e-8)),
    ],
)
def test_the_papers_p_values_are_students(miou, f1, expected):
    ours, theirs = Spread(49.31, 0.28, 5), Spread(*miou, 5)
    student, of_f1 = student_test(ours, theirs), student_test(Spread(67.85, 0.25, 5), Spread(*f1, 5))
    found = cohens_d(ours, theirs), student.t, student.p, of_f1.p, welch_test(ours, theirs).p
    assert found == pytest.approx(expected, rel=5e-4, abs=0)


@pytest.mark.parametrize("counts", [(2, 2), (3, 3), (3, 7), (9, 4)])
def test_every_test_agrees_with_scipy(counts):
    random = np.random.default_rng(counts)
    a, b = random.normal(0.7, 0.01, counts[0]).tolist(), random.normal(0.71, 0.03, counts[1]).tolist()
    pairs = a[: min(counts)], b[: min(counts)]
    for ours, theirs in [
        (student_test(Spread.of(a), Spread.of(b)), stats.ttest_ind(a, b)),
        (welch_test(Spread.of(a), Spread.of(b)), stats.ttest_ind(a, b, equal_var=False)),
        (paired_test(*pairs), stats.ttest_rel(*pairs)),
    ]:
        assert (ours.t, ours.freedom, ours.p) == pytest.approx((theirs.statistic, theirs.df, theirs.pvalue))


@pytest.mark.parametrize(("a", "b"), [([0.5], [0.6]), ([0.1] * 3, [0.7] * 3)])
def test_there_is_no_test_without_a_spread(a, b):
    spreads = Spread.of(a), Spread.of(b)
    assert [paired_test(a, b), student_test(*spreads), welch_test(*spreads), cohens_d(*spreads)] == [None] * 4


def test_the_bootstrap_agrees_with_scipy():
    random = np.random.default_rng(1)
    totals = random.integers(100, 1000, 40)
    hits = random.binomial(totals, random.uniform(0.3, 0.9, 40))
    theirs = stats.bootstrap(
        (hits, totals), lambda h, t, axis: h.sum(axis) / t.sum(axis), paired=True, method="percentile", rng=2
    )
    ours = interval(resampled_shares(hits[None, :, None], totals[None, :, None]), 0.05)
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.006)

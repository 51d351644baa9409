"""Each network against the reference: is the gap more than the seeds and the test images would make?"""

from dataclasses import dataclass

from agriseg.scoring.statistics import (
    TTest,
    bonferroni,
    cohens_d,
    interval,
    paired_test,
    student_test,
    welch_test,
)
from agriseg.studies.results import Results, Scored
from agriseg.studies.stored import Index, SeedTest

COMPARED = ("miou", "mean_f1", "boundary_f1", "false_share")
NOISE, UNKNOWN = "within noise", "unknown"


@dataclass(frozen=True)
class Gap:
    """`network` minus the reference. `p_bonferroni` is the study's chosen test, allowing for the others."""

    network: str
    test: str
    metric: str
    gap: float
    cohens_d: float | None
    t_tests: dict[SeedTest, TTest | None]
    p_bonferroni: float | None
    bootstrap: tuple[float, float] | None
    verdict: str


def find_gaps(results: Results) -> list[Gap]:
    index = results.index
    if (reference := results.networks.get(index.reference)) is None:
        return []
    return [
        _gap(network.name, metric, network.tests[test.name], reference.tests[test.name], index)
        for test in index.tests
        for metric in COMPARED
        for network in results.networks.values()
        if network is not reference and metric in network.tests[test.name].metrics
    ]


def _gap(name: str, metric: str, own: Scored, reference: Scored, index: Index) -> Gap:
    a, b = own.spread(metric), reference.spread(metric)
    assert a and b
    shared = [seed for seed in own.seeds if seed in reference.seeds]
    pairs = [[each.metrics[metric][seed] for seed in shared] for each in (own, reference)]
    tests: dict[SeedTest, TTest | None] = {
        "paired": paired_test(*pairs),
        "student": student_test(a, b),
        "welch": welch_test(a, b),
    }
    chosen = tests[index.seed_test]
    p = bonferroni(chosen.p, len(index.networks) - 1) if chosen else None
    redrawn = None
    if own.resampled and own.groups == reference.groups:
        redrawn = interval(own.resampled[metric] - reference.resampled[metric], index.alpha)
    is_better = (a.mean > b.mean) != (metric == "false_share")
    verdict = _verdict(is_better, p, redrawn, index.alpha)
    return Gap(name, own.test.name, metric, a.mean - b.mean, cohens_d(a, b), tests, p, redrawn, verdict)


def _verdict(is_better: bool, p: float | None, redrawn: tuple[float, float] | None, alpha: float) -> str:
    if (p is not None and p >= alpha) or (redrawn and redrawn[0] <= 0 <= redrawn[1]):
        return NOISE
    if p is None:
        return UNKNOWN
    return ("better" if is_better else "worse") + ("" if redrawn else " on these images")

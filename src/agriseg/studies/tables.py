"""A study's tables as plain text cells, for Markdown, LaTeX and HTML alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agriseg.scoring.statistics import Spread, interval
from agriseg.studies.gaps import COMPARED, NOISE, UNKNOWN, Gap
from agriseg.studies.results import FEWEST_GROUPS, NetworkResult, Results, Scored
from agriseg.studies.stored import COST_PX, ScoredSet

ABSENT = "–"
TITLES = {
    "miou": "mIoU",
    "overlap_miou": "Overlap mIoU",
    "pixel_accuracy": "PA",
    "mean_recall": "MPA",
    "mean_precision": "Precision",
    "mean_f1": "F1 / Dice",
    "boundary_f1": "Boundary F1",
    "false_share": "Falsely marked",
}
_CLASS_TITLES = {"iou": "IoU", "precision": "Precision", "recall": "Recall"}
_TEST_NAMES = {"welch": "Welch's", "student": "Student's", "paired": "the paired"}


@dataclass(frozen=True)
class Table:
    """Columns hold numbers, but for the first and those in `word_columns`."""

    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    word_columns: Sequence[int] = ()

    def is_number(self, column: int) -> bool:
        return column > 0 and column not in self.word_columns


def make_tables(results: Results, gaps: Sequence[Gap]) -> list[Table]:
    """The headline table comes first."""
    tables = []
    for test in results.index.tests:
        is_main = test is results.index.tests[0]
        where = "" if is_main else f" on {test.name}"
        tables.append(_scores(results, test, where))
        if is_main:
            tables.append(_costs(results))
        for metric in COMPARED:
            if own := [gap for gap in gaps if (gap.test, gap.metric) == (test.name, metric)]:
                tables.append(_gaps(results, own, where))
        if not test.only_background:
            tables += _by_class(results, test, where)
    return tables


def _scores(results: Results, test: ScoredSet, where: str) -> Table:
    scored = {name: network.tests[test.name] for name, network in results.networks.items()}
    metrics = [metric for metric in TITLES if any(metric in each.metrics for each in scored.values())]
    rows = [
        [
            name,
            str(len(each.seeds)),
            *(_mean(each.spread(m)) for m in metrics),
            _own_interval(results, each, metrics[0]),
        ]
        for name, each in scored.items()
    ]
    groups = max(len(each.groups) for each in scored.values())
    caption = f"Percent, mean ± standard deviation over seeds, on {test.images} test image(s). "
    if test.only_background:
        caption += "All their pixels are background; this is the share that was given another class. "
    else:
        caption += "Means are over all classes, background included, from one confusion matrix per run. "
    if "overlap_miou" in metrics:
        caption += "Overlap mIoU accepts any of a pixel's labels; the other scores use one label per pixel. "
    if groups < FEWEST_GROUPS:
        caption += f"A bootstrap needs {FEWEST_GROUPS} separate fields, plants or photos."
    else:
        caption += f"The interval is a bootstrap over {groups} fields, plants or photos."
    columns = [
        "Network",
        "Seeds",
        *map(TITLES.__getitem__, metrics),
        f"{TITLES[metrics[0]]}, {_level(results)}",
    ]
    return Table(f"Scores{where}", caption, columns, rows)


def _own_interval(results: Results, scored: Scored, metric: str) -> str:
    return _range(interval(scored.resampled[metric], results.index.alpha) if scored.resampled else None, "")


def _costs(results: Results) -> Table:
    caption = (
        f"GMAC and latency are measured on one {COST_PX} × {COST_PX} image: GMAC in the network as trained"
    )
    caption += f", and mean latency in the exported model on {results.machine}." if results.machine else "."
    columns = ["Network", "mIoU", "Parameters (M)", "GMAC", "Latency (ms)", "Steps × batch", "Minutes a run"]
    rows = [_cost_row(network) for network in results.networks.values()]
    return Table("Size and cost", caption, [*columns, "Initial weights"], rows, [len(columns)])


def _cost_row(network: NetworkResult) -> list[str]:
    run = next(iter(network.runs.values()))
    return [
        network.name,
        _mean(next(iter(network.tests.values())).spread("miou")),
        f"{run.parameters / 1e6:.2f}",
        f"{run.gmac:.2f}",
        ABSENT if network.latency_ms is None else f"{network.latency_ms:.1f}",
        f"{run.settings['steps']} × {run.settings['recipe']['batch']}",
        f"{Spread.of([each.seconds for each in network.runs.values()]).mean / 60:.1f}",
        run.initial_weights,
    ]


def _gaps(results: Results, gaps: Sequence[Gap], where: str) -> Table:
    index = results.index
    rows = [
        [
            gap.network,
            _signed(100 * gap.gap),
            ABSENT if gap.cohens_d is None else _signed(gap.cohens_d),
            *(_p(test.p if test else None) for test in gap.t_tests.values()),
            _p(gap.p_bonferroni),
            _range(gap.bootstrap, "+"),
            gap.verdict,
        ]
        for gap in gaps
    ]
    caption = (
        f"Each network minus {index.reference}, in points, with two-sided t-tests over seeds. A gap is "
        f"{NOISE} unless {_TEST_NAMES[index.seed_test]} test, Bonferroni-corrected for "
        f"{len(index.networks) - 1} comparison(s), gives p below {index.alpha:g} and the bootstrap interval "
        "leaves out 0."
    )
    if any(gap.verdict == UNKNOWN for gap in gaps):
        caption += " A verdict needs two or more seeds whose scores differ."
    columns = ["Network", "Gap", "Cohen's d", "Paired p", "Student p", "Welch p", "Bonferroni p"]
    columns += [_level(results), "Verdict"]
    title = f"{TITLES[gaps[0].metric]} against {index.reference}{where}"
    return Table(title, caption, columns, rows, [len(columns) - 1])


def _by_class(results: Results, test: ScoredSet, where: str) -> Iterator[Table]:
    scored = [network.tests[test.name] for network in results.networks.values()]
    classes = [
        name for name in results.index.classes if any(f"iou:{name}" in each.metrics for each in scored)
    ]
    for kind, title in _CLASS_TITLES.items():
        rows = [
            [name, *(_mean(network.tests[test.name].spread(f"{kind}:{own}")) for own in classes)]
            for name, network in results.networks.items()
        ]
        caption = "Percent, mean ± standard deviation over the seeds in which the score is defined."
        yield Table(f"{title} by class{where}", caption, ["Network", *classes], rows)


def _level(results: Results) -> str:
    return f"{100 * (1 - results.index.alpha):g}% interval"


def _mean(spread: Spread | None) -> str:
    if spread is None:
        return ABSENT
    return f"{100 * spread.mean:.2f}" + ("" if spread.std is None else f" ± {100 * spread.std:.2f}")


def _signed(value: float, sign: str = "+") -> str:
    return f"{value:{sign}.2f}".replace("-", "−")


def _range(ends: tuple[float, float] | None, sign: str) -> str:
    return " to ".join(_signed(100 * end, sign) for end in ends) if ends else ABSENT


def _p(p: float | None) -> str:
    if p is None:
        return ABSENT
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}"

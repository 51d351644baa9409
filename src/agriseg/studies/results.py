"""Stored results, read and turned into scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agriseg.scoring.confusion import Confusion
from agriseg.scoring.instances import f1_of_outlines
from agriseg.scoring.statistics import Spread, resampled_shares
from agriseg.studies import stored
from agriseg.studies.stored import Index, Latency, Run, ScoredSet, Scores

FEWEST_GROUPS = 5
"""A bootstrap over fewer says nothing."""
CLASS_METRICS = ("iou", "precision", "recall", "f1")


@dataclass(frozen=True)
class Scored:
    """One network on one test set, by seed."""

    test: ScoredSet
    seeds: Mapping[int, Scores]

    @cached_property
    def metrics(self) -> dict[str, dict[int, float]]:
        """Each metric's value by seed, as a fraction. A class's are named like `iou:weed`."""
        found: dict[str, dict[int, float]] = {}
        for seed, scores in self.seeds.items():
            for name, value in _metrics(scores, self.test).items():
                if value is not None:
                    found.setdefault(name, {})[seed] = value
        return found

    def spread(self, metric: str) -> Spread | None:
        return Spread.of(list(self.metrics[metric].values())) if metric in self.metrics else None

    @property
    def groups(self) -> list[str]:
        return list(next(iter(self.seeds.values())).groups)

    @cached_property
    def resampled(self) -> dict[str, NDArray[np.float64]]:
        """The main metrics, as means of the seeds, on test sets of redrawn fields, plants or photos."""
        if len(self.groups) < FEWEST_GROUPS:
            return {}
        matrices = np.array([list(scores.groups.values()) for scores in self.seeds.values()])
        hits, both = matrices.diagonal(axis1=2, axis2=3), matrices.sum(2) + matrices.sum(3)
        if self.test.only_background:
            accuracy = resampled_shares(hits.sum(2, keepdims=True), both.sum(2, keepdims=True) / 2)
            return {"false_share": 1 - accuracy.mean((1, 2))}
        iou = resampled_shares(hits, both - hits)
        outlines = np.array([list(scores.outlines.values()) for scores in self.seeds.values()])
        near = np.nan_to_num(resampled_shares(outlines[..., 0], outlines[..., 1]))
        return {
            "miou": np.nanmean(iou, 2).mean(1),
            "mean_f1": np.nanmean(2 * iou / (1 + iou), 2).mean(1),
            "boundary_f1": (2 * near.prod(2) / near.sum(2).clip(min=1e-12)).mean(1),
        }


def _metrics(scores: Scores, test: ScoredSet) -> dict[str, float | None]:
    confusion = Confusion(scores.classes, np.sum(list(scores.groups.values()), axis=0))
    if test.only_background:  # With one true class, an mIoU would jump at the first wrong pixel.
        return {"false_share": 1 - confusion.pixel_accuracy}
    overlap = scores.overlap and Confusion(scores.classes, np.array(scores.overlap))
    return {
        "miou": confusion.miou,
        "overlap_miou": overlap.miou if overlap else None,
        "pixel_accuracy": confusion.pixel_accuracy,
        "mean_recall": confusion.mean_recall,
        "mean_precision": confusion.mean_precision,
        "mean_f1": confusion.mean_f1,
        "boundary_f1": f1_of_outlines(np.sum(list(scores.outlines.values()), axis=0)),
    } | {f"{kind}:{name}": x for kind in CLASS_METRICS for name, x in getattr(confusion, kind).items()}


@dataclass(frozen=True)
class NetworkResult:
    """A network's finished runs by seed, with their folders, and its scores by test set."""

    name: str
    runs: dict[int, Run]
    folders: dict[int, Path]
    tests: dict[str, Scored]
    latency_ms: float | None


@dataclass(frozen=True)
class Results:
    """`networks` are those with a finished run. `machine` is where they were timed."""

    folder: Path
    index: Index
    networks: dict[str, NetworkResult]
    machine: str | None
    notes: list[str]


def read_results(folder: Path) -> Results:
    index = Index.load(folder / stored.STUDY)
    latency = Latency.load(folder / stored.LATENCY) if (folder / stored.LATENCY).exists() else None
    networks, notes = {}, list(index.notes)
    for network in index.networks:
        done = {seed: run for seed, run in network.runs.items() if is_finished(folder, run, index.tests)}
        if missing := [str(seed) for seed in network.runs if seed not in done]:
            notes.append(f"{network.name} has no result for seed {', '.join(missing)}.")
        if done:
            networks[network.name] = _read_network(folder, index, network.name, done, latency)
    versions = {run.agriseg_version for network in networks.values() for run in network.runs.values()}
    if len(versions) > 1:
        notes.append(f"The runs come from different releases of agriseg: {', '.join(sorted(versions))}.")
    return Results(folder, index, networks, latency.machine if latency else None, notes)


def is_finished(folder: Path, run: str, tests: list[ScoredSet]) -> bool:
    files = [
        stored.run_folder(folder, run) / stored.RUN,
        *(stored.scores_file(folder, run, t) for t in tests),
    ]
    return all(file.exists() for file in files)


def _read_network(
    folder: Path, index: Index, name: str, runs: dict[int, str], latency: Latency | None
) -> NetworkResult:
    folders = {seed: stored.run_folder(folder, run) for seed, run in runs.items()}
    tests = {
        test.name: Scored(
            test, {s: Scores.load(stored.scores_file(folder, run, test)) for s, run in runs.items()}
        )
        for test in index.tests
    }
    times = [latency.milliseconds[run] for run in runs.values() if latency and run in latency.milliseconds]
    trained = {seed: Run.load(path / stored.RUN) for seed, path in folders.items()}
    return NetworkResult(name, trained, folders, tests, times[0] if times else None)

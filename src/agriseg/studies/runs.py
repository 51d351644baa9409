"""One run: a network and a seed, trained and scored, here or on a cluster's worker."""

import re
import threading
import traceback
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agriseg.datasets.sample import Dataset
from agriseg.errors import InputError
from agriseg.jobs.batch import Progress
from agriseg.jobs.outputs import remove_unfinished
from agriseg.models.model import Model, load_model
from agriseg.networks.network import Network
from agriseg.scoring.evaluate import evaluate
from agriseg.scoring.result import Evaluation
from agriseg.studies import stored
from agriseg.studies.examples import save_predictions
from agriseg.studies.parts import Parts
from agriseg.studies.setups import Setup
from agriseg.studies.stored import Run, ScoredSet, Scores
from agriseg.training.costs import gmac, parameter_count
from agriseg.training.ctrl_c import on_ctrl_c
from agriseg.training.log import curve

_ONE_AT_A_TIME = threading.Lock()
"""Runs on two threads of a worker would draw from one random generator, and not repeat."""


@dataclass(frozen=True)
class Job:
    setup: Setup
    seed: int

    @property
    def name(self) -> str:
        return f"{self.setup.name}, seed {self.seed}"

    @property
    def run(self) -> str:
        """Its folder, which any change of settings changes, and a new name for the network does not."""
        arch = re.sub(r"[^a-zA-Z0-9]+", "-", self.setup.settings["arch"])[:40]
        return f"{arch}-{self.setup.digest}-seed{self.seed}"


@dataclass(frozen=True)
class Runner:
    """What all runs of a study share."""

    parts: Parts
    tests: list[ScoredSet]
    output: Path
    device: str
    threads: int | None
    progress: Progress

    def is_trained(self, job: Job) -> bool:
        folder = stored.run_folder(self.output, job.run)
        return (folder / stored.RUN).exists() and (folder / stored.MODEL).exists()

    def unscored(self, job: Job) -> list[ScoredSet]:
        if not self.is_trained(job):
            return self.tests
        return [test for test in self.tests if not stored.scores_file(self.output, job.run, test).exists()]

    def __call__(self, job: Job) -> str | None:
        """Do what is missing of the run, or say why it failed. An error would keep the run's memory."""
        try:
            self._complete(job)
        except Exception as error:  # Such as a lack of memory, or a fault in a user's network.
            return cause_of(error)
        return None

    def _complete(self, job: Job) -> None:
        folder = stored.run_folder(self.output, job.run)
        with _ONE_AT_A_TIME:
            if not self.is_trained(job):
                for outdated in (*folder.glob("scores-*.json"), *folder.glob(stored.RUN)):
                    outdated.unlink()
                remove_unfinished(folder / stored.MODEL)
                self._train(job, folder).save(folder / stored.RUN)
            model = load_model(folder / stored.MODEL)
            for test in self.unscored(job):
                data = self.parts.tests[test.name]
                save_predictions(folder, test, data, model)
                scores = _by_group(score(model, data, self.progress))
                scores.save(stored.scores_file(self.output, job.run, test))

    def _train(self, job: Job, folder: Path) -> Run:
        job.setup.require_unchanged()
        parameters, cost = _size_and_cost(job.setup.build())
        try:
            with on_ctrl_c(_stop):
                result = job.setup.train(
                    self.parts.training,
                    folder / stored.MODEL,
                    job.seed,
                    self.device,
                    self.threads,
                    self.progress,
                )
        except _Stopped:
            raise KeyboardInterrupt from None
        if result.interrupted:  # Fewer steps than the others had are no result.
            raise KeyboardInterrupt
        return Run(
            settings=job.setup.settings | {"seed": job.seed},
            agriseg_version=version("agriseg"),
            initial_weights=result.card.initial_weights,
            parameters=parameters,
            gmac=cost,
            seconds=result.seconds,
            device=result.device,
            curves={key: curve(result.curve, key) for key in ("loss", "miou")},
        )


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    place, first_line = traceback.extract_tb(error.__traceback__)[-1], str(error).partition("\n")[0]
    return f"{type(error).__name__} in {place.filename}, line {place.lineno}: {first_line:.300}"


def score(model: Model, data: Dataset, progress: Progress) -> Evaluation:
    return evaluate(model, data, classes=data.classes, outlines=True, progress=progress)


def _size_and_cost(network: Network) -> tuple[int, float]:
    return parameter_count(network), gmac(network, stored.COST_PX)


def _by_group(result: Evaluation) -> Scores:
    matrices: dict[str, Any] = {}
    outlines: dict[str, Any] = {}
    for sample in result.samples:
        group = stored.as_utf8(sample.group)
        matrices[group] = matrices.get(group, 0) + sample.matrix
        outlines[group] = outlines.get(group, 0) + sample.outlines
    return Scores(
        classes=result.classes,
        groups={group: matrix.tolist() for group, matrix in matrices.items()},
        outlines={group: counts.tolist() for group, counts in outlines.items()},
        overlap=result.overlap.matrix.tolist() if result.overlap else None,
    )


class _Stopped(BaseException):
    """Ctrl-C, under a name that training does not take as a wish to finish early and drop its checkpoint."""


def _stop() -> None:
    raise _Stopped

"""How long a study's missing runs would take on this machine, from a very short run of each network."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agriseg.datasets.images import spread
from agriseg.datasets.sample import Dataset
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.models.model import Model, load_model
from agriseg.studies import stored
from agriseg.studies.runs import Job, Runner, cause_of, score
from agriseg.studies.setups import Setup

TRIAL_STEPS, TRIAL_IMAGES = 4, 4
TRIAL_PIXELS = 8 * 256**2
"""A larger batch is timed in part."""


@dataclass(frozen=True)
class Estimate:
    """`runs` are those of a network that are missing or not yet scored."""

    network: str
    runs: int
    steps: int
    seconds: float


def estimate(runner: Runner, setups: Sequence[Setup], missing: Sequence[Job]) -> list[Estimate]:
    training = runner.parts.training
    few = replace(
        training,
        samples=tuple(spread(training.samples, 8 * TRIAL_IMAGES)),
        validation=training.validation[:1],
    )
    estimates = []
    for done, setup in enumerate(setups):
        runner.progress(f"Trying: {setup.name}", done / len(setups))
        jobs = [job for job in missing if job.setup is setup]
        try:
            seconds = _seconds(runner, few, jobs) if jobs else 0
        except Exception as error:  # As in a real run.
            raise InputError(f"{setup.name}: {cause_of(error)}") from error
        estimates.append(Estimate(setup.name, len(jobs), setup.steps, seconds))
    return estimates


def _seconds(runner: Runner, few: Dataset, jobs: Sequence[Job]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        training_s = _training_seconds(runner, jobs[0].setup, few, Path(scratch, stored.MODEL))
        model = load_model(Path(scratch, stored.MODEL))
        scoring_s = {name: _scoring_seconds(model, data) for name, data in runner.parts.tests.items()}
    return sum(
        training_s * (not runner.is_trained(job)) + sum(scoring_s[test.name] for test in runner.unscored(job))
        for job in jobs
    )


def _training_seconds(runner: Runner, setup: Setup, few: Dataset, model: Path) -> float:
    recipe = setup.recipe
    batch = min(recipe.batch, max(2, TRIAL_PIXELS // recipe.crop_px**2))
    entrant = setup.entrant.model_copy(update={"encoder_weights": ()})
    trial = replace(
        setup, entrant=entrant, recipe=replace(recipe, batch=batch), steps=TRIAL_STEPS, pretrained=False
    )
    stepped_at: list[float] = []

    def clock(task: str, share: float) -> None:
        if task.startswith("Training"):
            stepped_at.append(time.perf_counter())

    started = time.perf_counter()
    trial.train(few, model, 0, runner.device, runner.threads, clock)
    step_s = (stepped_at[-1] - stepped_at[1]) / (len(stepped_at) - 2)  # The first steps are slow.
    return time.perf_counter() - started + step_s * (setup.steps * recipe.batch / batch - TRIAL_STEPS)


def _scoring_seconds(model: Model, data: Dataset) -> float:
    found = survey(data).samples
    pixels = {sample: found[sample].shape[0] * found[sample].shape[1] for sample in data.test}
    few = replace(data, test=tuple(spread(data.test, 1 if found[data.test[0]].is_mosaic else TRIAL_IMAGES)))
    scored_at = [time.perf_counter()]
    score(model, few, lambda task, share: scored_at.append(time.perf_counter()))
    first = int(len(few.test) > 1)  # The first image also loads the network.
    timed_pixels = sum(pixels[sample] for sample in few.test[first:])
    return (scored_at[-1] - scored_at[first]) * sum(pixels.values()) / timed_pixels

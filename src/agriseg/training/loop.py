"""The training loop: against the clock or for a number of steps, and able to carry on after a crash."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch

from agriseg.errors import InputError
from agriseg.jobs.batch import Progress
from agriseg.models.card import Card
from agriseg.scoring.confusion import Confusion
from agriseg.training.checkpoint import Checkpoint
from agriseg.training.ctrl_c import on_ctrl_c
from agriseg.training.devices import fastest_kernels
from agriseg.training.feed import Feed, Pass
from agriseg.training.learner import Learner
from agriseg.training.log import Log
from agriseg.training.passes import plan_passes
from agriseg.training.tiles import Tile
from agriseg.training.validation import SCORE_NAMES, Validation, validate

CHECKPOINT_EVERY_S = 30
MOST_VALIDATIONS = 10
MOST_LOG_ROWS = 20
TRAINING_PER_VALIDATION = 25 / 3
"""Pixels trained on for each one validated, which keeps validation near 3% of the time."""
OVERFIT_GAP = 0.05
"""The last weights are kept unless earlier ones scored this much higher: smaller gaps are noise."""
MOST_BAD_STEPS = 20
REJOIN_SHARE = 0.4
"""Held-out data that is too much to do without is scored this far into the run, and then trained on."""


@dataclass(frozen=True)
class Budget:
    """Training ends with whichever runs out first."""

    seconds: float = math.inf
    steps: float = math.inf

    def share_used(self, seconds: float, steps: int) -> float:
        return max(seconds / self.seconds, steps / self.steps)


class Trainer:
    """Everything that changes during a run. It is the same in every process, and so is each decision."""

    def __init__(
        self,
        learner: Learner,
        card: Card,
        feed: Feed,
        held_out: Sequence[Tile],
        feed_of_all: Callable[[], Feed] | None = None,
    ) -> None:
        self.learner, self.card, self.feed, self.held_out = learner, card, feed, held_out
        self._feed_of_all = feed_of_all
        self.network, self.recipe, self.team = learner.network, learner.recipe, learner.team
        self.places = plan_passes(self.network, self.recipe, learner.device, self.team)
        learner.counts_pairs = not held_out
        self.step, self.seconds = 0, 0.0
        self.log = Log()
        self.interrupted = self.resumed = self.rejoined = False
        self._best_score = -1.0
        self._best_weights: dict[str, torch.Tensor] = {}
        self._bad_steps = 0
        self._asked_to_stop = False

    def run(self, budget: Budget, checkpoint: Checkpoint, progress: Progress) -> Validation | None:
        """Leave the network with the weights to keep, also after Ctrl-C, and give their scores."""
        if state := self.team.leaders(checkpoint.load() if self.team.leads else None):
            self._restore(state)
        # Ctrl-C reaches each process at another moment, so it waits until all can stop at one step.
        with on_ctrl_c(self._ask_to_stop) if self.team.size > 1 else nullcontext():
            try:
                self._train(budget, checkpoint, progress, REJOIN_SHARE if self._feed_of_all else 1)
                if self._feed_of_all and not self.interrupted:
                    self._rejoin(self._feed_of_all)
                    self._train(budget, checkpoint, progress, 1)
            except KeyboardInterrupt:
                if not self.step:
                    raise
                self.interrupted = True
            except torch.OutOfMemoryError as error:
                raise InputError(
                    f"The {self.learner.device.name} ran out of memory. Close other programs that use it, "
                    "choose a smaller --arch, or from Python lower the recipe's crops_per_pass."
                ) from error
            return self._settle()

    def _ask_to_stop(self) -> None:
        self._asked_to_stop = True

    def _rejoin(self, feed_of_all: Callable[[], Feed]) -> None:
        started = time.monotonic() - self.seconds
        if not self.rejoined:
            self._best_score = -1.0
            self._record()
            self.rejoined = True
        del self.feed  # Two pools need not fit in memory.
        self.feed = feed_of_all()
        self.seconds, _ = self.team.largest(time.monotonic() - started, False)

    def _train(self, budget: Budget, checkpoint: Checkpoint, progress: Progress, until: float) -> None:
        with closing(self.feed.passes(self.step, self.places)) as passes, fastest_kernels():
            self._train_on(passes, budget, checkpoint, progress, until)

    def _train_on(
        self, passes: Iterator[Pass], budget: Budget, checkpoint: Checkpoint, progress: Progress, until: float
    ) -> None:
        saved_at = self.seconds
        validated_share = logged_share = budget.share_used(self.seconds, self.step)
        started = time.monotonic() - self.seconds
        while (share := budget.share_used(self.seconds, self.step)) < until and not self.interrupted:
            self._learn(self._of_one_step(passes, started + budget.seconds), share)
            if share - validated_share >= 1 / MOST_VALIDATIONS and self._has_earned_validation():
                self._record()
                validated_share = logged_share = share
            elif share - logged_share >= 1 / MOST_LOG_ROWS:
                self.log.add_row(self.step, self.seconds, {})
                logged_share = share
            self.seconds, stops = self.team.largest(time.monotonic() - started, self._asked_to_stop)
            self.interrupted = bool(stops)
            if self.team.leads and self.seconds - saved_at >= CHECKPOINT_EVERY_S:
                checkpoint.save(self._state())
                saved_at = self.seconds
            progress(self._status(), share)

    def _of_one_step(self, passes: Iterator[Pass], deadline: float) -> Iterator[Pass]:
        """A large batch can take minutes, so the last one is cut short."""
        for _ in self.places:
            yield next(passes)
            if self._asked_to_stop or time.monotonic() > deadline:
                return

    def _learn(self, passes: Iterator[Pass], share: float) -> None:
        loss = self.learner.learn(passes, len(self.places), self.step, share)
        self.step += 1
        self._bad_steps = self._bad_steps + 1 if loss is None else 0
        if loss is not None:
            self.log.losses.append(loss)
        elif self._bad_steps >= MOST_BAD_STEPS:
            raise InputError(
                f"The loss was not a number in {MOST_BAD_STEPS} batches in a row, up to step {self.step}. "
                "Check the images with `agriseg inspect`."
            )

    def _has_earned_validation(self) -> bool:
        steps = self.step - self.log.last_validated.get("step", 0)
        trained_px = steps * self.recipe.batch * self.recipe.crop_px**2
        held_px = sum(held.valid.size for held in self.held_out)
        return not self.rejoined and trained_px >= TRAINING_PER_VALIDATION * held_px

    def _validate(self) -> Validation | None:
        self.learner.take_leaders_weights()
        if not self.held_out:
            return None
        with fastest_kernels(False):
            return validate(self.network, self.card, self.held_out, self.learner.device.place, self.team)

    def _record(self) -> Validation | None:
        result = self._validate()
        self.log.add_row(self.step, self.seconds, result.scores if result else {})
        if result and _overall(result) > self._best_score:
            self._best_score, self._best_weights = _overall(result), self._weights()
        return result

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: each.to("cpu", copy=True) for name, each in self.network.state_dict().items()}

    def _scores_before_rejoining(self) -> Validation | None:
        """The last weights are kept, but only those that never saw the held-out data can be scored on it."""
        if not self._best_weights:
            return None
        last = self._weights()
        self.network.load_state_dict(self._best_weights)
        result = self._validate()
        self.network.load_state_dict(last)
        return result

    def _settle(self) -> Validation | None:
        if self.rejoined:
            if self.log.losses:
                self.log.add_row(self.step, self.seconds, {})
            return self._scores_before_rejoining()
        last = self._record()
        if last and _overall(last) < self._best_score - (0 if self.interrupted else OVERFIT_GAP):
            self.network.load_state_dict(self._best_weights)
            return self._validate()
        return last

    def _status(self) -> str:
        parts = [f"Training: step {self.step}"]
        if self.log.recent_loss is not None:
            parts.append(f"loss {self.log.recent_loss:.3f}")
        if self.learner.recent_pairs:
            fit = Confusion(self.card.classes, np.sum(self.learner.recent_pairs, 0))
            parts.append(f"fit {fit.mean_recall:.1%}")
        scores = self.log.last_validated
        parts += [f"{name} {scores[key]:.1%}" for key, name in SCORE_NAMES.items() if key in scores]
        return ", ".join(parts)

    def _state(self) -> dict[str, Any]:
        return self.learner.state() | {
            "progress": (self.step, self.seconds, self.rejoined),
            "best": (self._best_score, self._best_weights),
            "log": asdict(self.log),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state)
        self.step, self.seconds, self.rejoined = state["progress"]
        self._best_score, self._best_weights = state["best"]
        self.log = Log(**state["log"])
        self.resumed = True


def _overall(result: Validation) -> float:
    return fmean(result.scores.values())

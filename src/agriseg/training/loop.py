"""The training loop: against the clock or for a number of steps, and able to carry on after a crash."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from agriseg.errors import InputError
from agriseg.jobs.batch import Progress
from agriseg.models.card import Card
from agriseg.networks.network import Network
from agriseg.training.checkpoint import Checkpoint
from agriseg.training.crops import draw_batch
from agriseg.training.losses import total_loss
from agriseg.training.optimiser import learning_rate, make_optimisers
from agriseg.training.recipe import Recipe
from agriseg.training.tiles import Pool, Tile
from agriseg.training.validation import Validation, validate

CHECKPOINT_EVERY_S = 30
MOST_VALIDATIONS = 10
TRAINING_PER_VALIDATION = 25
"""Pixels trained on for each one validated, which keeps validation near 1% of the time."""
OVERFIT_GAP = 0.05
"""The last weights are kept unless earlier ones scored this much higher: smaller gaps are noise."""
MOST_BAD_STEPS = 20


@dataclass(frozen=True)
class Budget:
    """Training ends with whichever runs out first."""

    seconds: float = math.inf
    steps: float = math.inf

    def share_used(self, seconds: float, steps: int) -> float:
        return max(seconds / self.seconds, steps / self.steps)


class Trainer:
    """Everything that changes during a run."""

    def __init__(
        self, network: Network, card: Card, recipe: Recipe, pool: Pool, held_out: Sequence[Tile], seed: int
    ) -> None:
        self.network = network.to(memory_format=torch.channels_last).train()
        self.card, self.recipe, self.pool, self.held_out, self.seed = card, recipe, pool, held_out, seed
        self.optimisers = make_optimisers(network, recipe)
        self.step, self.seconds = 0, 0.0
        self.log: list[dict[str, float]] = []
        self.best: dict[str, Any] = {"score": -1.0}
        self.interrupted = False
        self._losses: list[float] = []
        self._bad_steps = 0
        self._norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]

    def run(self, budget: Budget, checkpoint: Checkpoint, progress: Progress) -> Validation | None:
        """Leave the network with the weights to keep, also after Ctrl-C, and give their scores."""
        if state := checkpoint.load():
            self._restore(state)
        saved_at, logged_share = self.seconds, budget.share_used(self.seconds, self.step)
        started = time.monotonic() - self.seconds
        try:
            while (share := budget.share_used(self.seconds, self.step)) < 1:
                self._learn(share)
                if share - logged_share >= 1 / MOST_VALIDATIONS and self._has_earned_validation():
                    self._record()
                    logged_share = share
                self.seconds = time.monotonic() - started
                if self.seconds - saved_at >= CHECKPOINT_EVERY_S:
                    checkpoint.save(self._state())
                    saved_at = self.seconds
                progress(self._status(), share)
        except KeyboardInterrupt:
            if not self.step:
                raise
            self.interrupted = True
        return self._settle()

    def _learn(self, share: float) -> None:
        random = np.random.default_rng([self.seed, self.step])
        torch.default_generator.manual_seed(int(random.integers(2**62)))
        self.pool.refresh()
        batch = draw_batch(self.pool, self.card, self.recipe, random)
        statistics = [buffer.clone() for buffer in self.network.buffers()]
        self.network.zero_grad()
        for norm in self._norms:  # As the weights settle, their statistics are averaged over more batches.
            norm.train(not self.recipe.fixed_norms)
            norm.momentum = 0.1 * max(1 - share, min(1, 100 / (self.step + 1)), 0.1)
        loss = total_loss(self.network(batch["image"], batch["present"]), batch)
        loss.backward()
        self.step += 1
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0, foreach=True).isfinite():
            self._undo(statistics)
            return
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(self.recipe, share)
            optimiser.step()
        self._losses.append(loss.item())
        self._bad_steps = 0

    def _undo(self, statistics: Sequence[torch.Tensor]) -> None:
        """Forget a batch that was not finite, which BatchNorm has already taken in."""
        for buffer, before in zip(self.network.buffers(), statistics, strict=True):
            buffer.copy_(before)
        self._bad_steps += 1
        if self._bad_steps >= MOST_BAD_STEPS:
            raise InputError(
                f"The loss was not a number in {MOST_BAD_STEPS} batches in a row, up to step {self.step}. "
                "Check the images with `agriseg inspect`."
            )

    def _has_earned_validation(self) -> bool:
        trained = len(self._losses) * self.recipe.batch * self.recipe.crop_px**2
        return trained >= TRAINING_PER_VALIDATION * sum(held.valid.size for held in self.held_out) / 3

    def _record(self) -> Validation | None:
        result = validate(self.network, self.card, self.held_out) if self.held_out else None
        scores = result.scores if result else {}
        loss = float(np.mean(self._losses)) if self._losses else math.nan
        self.log.append({"step": self.step, "seconds": self.seconds, "loss": loss, **scores})
        self._losses = []
        if result and _overall(result) > self.best["score"]:
            self.best = {"score": _overall(result), "weights": copy.deepcopy(self.network.state_dict())}
        return result

    def _settle(self) -> Validation | None:
        last = self._record()
        if last and _overall(last) < self.best["score"] - (0 if self.interrupted else OVERFIT_GAP):
            self.network.load_state_dict(self.best["weights"])
            return validate(self.network, self.card, self.held_out)
        return last

    def _status(self) -> str:
        recent = f", loss {np.mean(self._losses[-20:]):.3f}" if self._losses else ""
        names = {"miou": "mIoU", "sbd": "SBD"}
        last = self.log[-1] if self.log else {}
        scores = "".join(f", {shown} {last[name]:.1%}" for name, shown in names.items() if name in last)
        return f"Training: step {self.step}{recent}{scores}"

    def _state(self) -> dict[str, Any]:
        return {
            "weights": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "progress": (self.step, self.seconds, self.log, self.best, self._losses),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.step, self.seconds, self.log, self.best, self._losses = state["progress"]


def _overall(result: Validation) -> float:
    return float(np.mean(list(result.scores.values())))

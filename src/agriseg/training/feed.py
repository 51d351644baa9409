"""The crops of each step. For a GPU they are cut ahead of time, on threads."""

import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from agriseg.datasets.sample import Region
from agriseg.jobs.batch import core_count, in_threads
from agriseg.training.crops import crop_each, draw_batch
from agriseg.training.devices import Device
from agriseg.training.pool import Pool, Rounds
from agriseg.training.recipe import Recipe
from agriseg.training.team import Team
from agriseg.training.tiles import TileReader

MOST_WORKERS = 8
CROPS_PER_NEW_TILE = 8

Cut = Callable[[np.random.Generator], dict[str, Tensor]]


@dataclass(frozen=True)
class Pass:
    batch: dict[str, Tensor]
    seed: int
    """For the network's own randomness, such as dropout."""


class Feed:
    """The seed, the step and the place in the batch decide each pass, whichever thread or process cuts it."""

    def __init__(
        self,
        reader: TileReader,
        regions: Sequence[Region],
        recipe: Recipe,
        seed: int,
        device: Device,
        team: Team,
    ) -> None:
        self._card, self._recipe, self._seed, self._device = reader.card, recipe, seed, device
        self._tiles = (Rounds if recipe.epochs else Pool)(reader, regions, seed)
        # On a CPU the network wants every core for itself.
        spare_cores = max(2, core_count() // team.local_size - 1)
        self._workers = min(MOST_WORKERS, spare_cores, core_count()) if device.is_gpu else 1

    def passes(self, first_step: int, places: Sequence[range]) -> Generator[Pass]:
        """Without end: one pass for each of `places`, step after step."""
        yield from in_threads(self._prepare, self._orders(first_step, places), self._workers)

    def _orders(self, first_step: int, places: Sequence[range]) -> Iterator[tuple[int, range, Cut]]:
        tiles, batch = self._tiles, self._recipe.batch
        if isinstance(tiles, Rounds):
            for step in itertools.count(first_step):
                for part in places:
                    turns = [step * batch + place for place in part]
                    yield step, part, partial(self._cut_in_turn, tiles, turns)
        else:
            pools = tiles.turns(math.ceil(batch / CROPS_PER_NEW_TILE), first_step, self._workers)
            for step, pool in enumerate(pools, first_step):
                for part in places:
                    yield step, part, partial(draw_batch, pool, len(part), self._card, self._recipe)

    def _cut_in_turn(
        self, rounds: Rounds, turns: list[int], random: np.random.Generator
    ) -> dict[str, Tensor]:
        return crop_each(map(rounds.tile_at, turns), self._card, self._recipe, random)

    def _prepare(self, order: tuple[int, range, Cut]) -> Pass:
        step, part, cut = order
        random = np.random.default_rng([self._seed, step, part.start])
        seed = int(random.integers(2**62))
        return Pass(self._device.staged(cut(random)), seed)

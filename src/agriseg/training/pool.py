"""The share of the tiles that is held in memory, and the order in which the others take their turns."""

import copy
import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.sample import Region
from agriseg.jobs.batch import in_threads
from agriseg.training.tiles import Tile, TileReader

POOL_BYTES = 2**30
FIRST_LOAD_TILES = 512


class Pool:
    """The tiles that crops are drawn from. Those that do not fit at first take turns."""

    def __init__(self, reader: TileReader, regions: Sequence[Region], seed: int) -> None:
        self._reader, self._regions = reader, regions
        self._order = np.random.default_rng(seed).permutation(len(regions)).tolist()
        self.tiles: list[Tile] = []
        self._bytes = 0
        first = [regions[index] for index in self._order[:FIRST_LOAD_TILES]]
        with closing(reader.read_each(first, POOL_BYTES)) as tiles:
            for tile in tiles:
                if self._bytes + tile.nbytes > POOL_BYTES and self.tiles:
                    break
                self._add(tile)
        self.class_pixels = np.array([tile.class_pixels for tile in self.tiles])

    def _add(self, tile: Tile) -> None:
        self.tiles.append(tile)
        self._bytes += tile.nbytes

    def turns(self, new_tiles: int, first_step: int, workers: int) -> Iterator[Self]:
        """The pool at each step, with `new_tiles` more read. Those given out do not change any more."""
        count = len(self._regions)
        # A run that carries on goes to tiles that it has not seen, unless all may yet fit.
        overflows = self._bytes / len(self.tiles) * count > POOL_BYTES
        passed = first_step * new_tiles if overflows else 0
        in_turn = (self._regions[self._order[i % count]] for i in itertools.count(len(self.tiles) + passed))
        waiting = in_threads(self._reader.read, in_turn, workers)
        while True:
            if len(self.tiles) < count:
                self.tiles = self.tiles.copy()
                for tile in itertools.islice(waiting, min(new_tiles, count - len(self.tiles))):
                    self._add(tile)
                while self._bytes > POOL_BYTES and len(self.tiles) > 1:
                    self._bytes -= self.tiles.pop(0).nbytes
                self.class_pixels = np.array([tile.class_pixels for tile in self.tiles])
            yield copy.copy(self)


class Rounds:
    """Every tile once, in a new order each round. Those that do not fit in memory are read each time."""

    def __init__(self, reader: TileReader, regions: Sequence[Region], seed: int) -> None:
        self._reader, self._regions, self._seed = reader, regions, seed
        self._kept: dict[int, Tile] = {}
        self._bytes, self._lock = 0, threading.Lock()

    def tile_at(self, turn: int) -> Tile:
        round_, place = divmod(turn, len(self._regions))
        index = int(_shuffled(len(self._regions), self._seed, round_)[place])
        tile = self._kept.get(index) or self._reader.read(self._regions[index])
        with self._lock:
            if index not in self._kept and self._bytes + tile.nbytes <= POOL_BYTES:
                self._kept[index] = tile
                self._bytes += tile.nbytes
        return tile


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, round_: int) -> NDArray[np.int64]:
    return np.random.default_rng([round_, seed]).permutation(count)

"""One mosaic on many workers. Each reads and scores some windows; the one that writes the map joins them."""

from collections.abc import Callable, Generator
from contextlib import closing
from copy import copy
from functools import partial

from agriseg.field.mapping import WRITERS_CACHE_BYTES
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.open import PhotoImagery
from agriseg.imagery.pixels import Window
from agriseg.imagery.source import Source
from agriseg.jobs.executor import Spread
from agriseg.models.windows import Scored, Segmentation

WINDOWS_PER_TASK = 4
"""Neighbours share tiles, which one task decodes once."""


def score_on_workers(
    spread: Spread, reopen: Callable[[], Source], segmentation: Segmentation
) -> Generator[Scored, None, None]:
    """As `Segmentation.scored`."""
    windows = segmentation.windows
    # A photo has no tiles, so every task would decode all of it.
    if len(windows) <= WINDOWS_PER_TASK or isinstance(segmentation.imagery, PhotoImagery):
        yield from segmentation.scored(windows)
        return
    detached = copy(segmentation)
    del detached.imagery
    runs = (windows[first : first + WINDOWS_PER_TASK] for first in range(0, len(windows), WINDOWS_PER_TASK))
    with closing(spread(partial(_score, detached, reopen), runs)) as results:
        for run in results:
            yield from run


def _score(segmentation: Segmentation, reopen: Callable[[], Source], windows: list[Window]) -> list[Scored]:
    # The cache is the whole process's, and this one may also be writing the map.
    with closing(reopen()) as imagery, block_cache(imagery.cache_bytes + WRITERS_CACHE_BYTES):
        segmentation.imagery = imagery
        return list(segmentation.scored(windows))

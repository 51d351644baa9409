"""One mosaic on many workers. Each reads and scores some windows; the one that writes the map joins them."""

from collections.abc import Generator
from contextlib import closing
from copy import copy
from functools import partial

from agriseg.field.mapping import WRITERS_CACHE_BYTES
from agriseg.field.mosaics import Mosaic
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.open import PhotoImagery
from agriseg.imagery.pixels import Window
from agriseg.jobs.executor import Spread
from agriseg.models.windows import Scored, Segmentation

WINDOWS_PER_TASK = 4
"""Neighbours share tiles, which one task decodes once."""


def score_on_workers(spread: Spread, mosaic: Mosaic, segmentation: Segmentation) -> Generator[Scored]:
    """As `Segmentation.scored`."""
    windows = segmentation.windows
    # A photo has no tiles, so every task would decode all of it.
    if len(windows) <= WINDOWS_PER_TASK or isinstance(segmentation.imagery, PhotoImagery):
        yield from segmentation.scored(windows)
        return
    detached = copy(segmentation)
    del detached.imagery
    runs = (windows[first : first + WINDOWS_PER_TASK] for first in range(0, len(windows), WINDOWS_PER_TASK))
    with closing(spread(partial(_score, detached, mosaic), runs, mosaic.local_files)) as results:
        for run in results:
            yield from run


def _score(segmentation: Segmentation, mosaic: Mosaic, windows: list[Window]) -> list[Scored]:
    # The cache is the whole process's, and this one may also be writing the map.
    with closing(mosaic.open()) as imagery, block_cache(imagery.cache_bytes + WRITERS_CACHE_BYTES):
        segmentation.imagery = imagery
        return list(segmentation.scored(windows))

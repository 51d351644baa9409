"""Small images run fastest side by side, each on a core of its own."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from agriseg.jobs.batch import (
    Batch,
    Input,
    Item,
    Progress,
    Result,
    attempt,
    core_count,
    cores_limited_to,
    gather,
    in_threads,
)

MOST_IMAGES = 4
"""How many go through a network at once, which bounds the memory."""
_SMALL_FILE_BYTES = 8e6


@contextmanager
def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], most: int
) -> Iterator[Iterator[Result]]:
    """Give the results in order, from up to `most` threads, among which the cores are shared out."""
    cores = core_count()
    threads = max(1, min(most, len(items), cores))
    with cores_limited_to(cores // threads), warnings.catch_warnings():
        # Set out here, because threads undo each other's warning filters.
        warnings.filterwarnings("ignore", "Dataset has no geotransform")
        yield in_threads(work, items, threads)


def run_side_by_side(
    work: Callable[[Input], Result], inputs: Sequence[Input], progress: Progress
) -> Batch[Result]:
    """Do `work` on every input. Large files take turns, since each can keep all cores busy."""
    paths = [item.path for item in inputs]
    are_small = all(path.stat().st_size < _SMALL_FILE_BYTES for path in paths if path.is_file())
    with side_by_side(lambda item: attempt(work, item), inputs, MOST_IMAGES if are_small else 1) as outcomes:
        return gather(paths, enumerate(outcomes), progress)

"""Small images run fastest side by side, each on a core of its own."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from agriseg.jobs.batch import (
    Batch,
    Input,
    Progress,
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
def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], most: int
) -> Iterator[Iterator[Result]]:
    """Give the results in order, from up to `most` threads, among which the cores are shared out."""
    cores = core_count()
    threads = max(1, min(most, len(items), cores))
    with cores_limited_to(cores // threads), warnings.catch_warnings():
        # Set out here, because threads undo each other's warning filters.
        warnings.filterwarnings("ignore", "Dataset has no geotransform")
        with closing(in_threads(work, items, threads)) as results:
            yield results


def files_at_once(sizes_bytes: Sequence[int]) -> int:
    """Large files take turns, since each can keep all cores busy. So do those of unknown size, which is 0."""
    are_small = all(0 < size < _SMALL_FILE_BYTES for size in sizes_bytes)
    return max(1, min(MOST_IMAGES, core_count(), len(sizes_bytes) // 2)) if are_small else 1


def run_side_by_side[Result](
    work: Callable[[Input], Result], inputs: Sequence[Input], progress: Progress
) -> Batch[Result]:
    """Do `work` on every input."""
    paths = [item.path for item in inputs]
    threads = files_at_once([path.stat().st_size for path in paths if path.is_file()])
    with side_by_side(lambda item: attempt(work, item), inputs, threads) as outcomes:
        return gather(paths, enumerate(outcomes), progress)

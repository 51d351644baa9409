"""Where a batch runs: on this machine's threads, or on a Dask cluster. The work is the same function."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agriseg.errors import missing_extra
from agriseg.jobs.batch import Progress, Refusal, attempt, in_threads

if TYPE_CHECKING:
    from distributed import Client

type Scheduler = str | Client | None
"""A Dask scheduler's address or a client of it; None for this machine."""


class Spread(Protocol):
    """Like `map`, in order, but on the cluster's workers. It is called from within a batch's work."""

    def __call__[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], reads: Sequence[Path]
    ) -> Generator[Result]: ...


def no_files(item: object) -> Iterable[Path]:
    return ()


class Executor(Protocol):
    """For a cluster's sake, work, items and results must pickle, and paths must come from `shared`."""

    @property
    def slots(self) -> int:
        """How many items run at once."""

    @property
    def spread(self) -> Spread | None:
        """Lets the work on one item use other workers. None on this machine."""

    def shared(self, path: Path) -> Path:
        """A path as the workers must spell it."""

    def relayed(self, progress: Progress) -> Progress:
        """A `progress` that the work can call."""

    def map[Item, Result](
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        reads: Callable[[Item], Iterable[Path]] = no_files,
    ) -> Iterator[tuple[int, Result | Refusal]]:
        """Yield each item's number and outcome, in any order. An item may be run again if a worker dies.

        `reads` names the files that a worker must see for an item.
        """


@dataclass(frozen=True)
class Threads:
    """The executor of this machine."""

    slots: int
    spread = None

    def shared(self, path: Path) -> Path:
        return path

    def relayed(self, progress: Progress) -> Progress:
        return progress

    def map[Item, Result](
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        reads: Callable[[Item], Iterable[Path]] = no_files,
    ) -> Iterator[tuple[int, Result | Refusal]]:
        return enumerate(in_threads(partial(attempt, work), items, self.slots))


@contextmanager
def open_executor(scheduler: Scheduler, output: Path, threads: int = 1) -> Iterator[Executor]:
    """An executor whose workers can see the folder `output`. Without a scheduler it has `threads` slots."""
    if scheduler is None:
        yield Threads(threads)
        return
    if not find_spec("distributed"):
        raise missing_extra("--scheduler", "Dask", "cluster")
    from agriseg.jobs.cluster import open_cluster

    with open_cluster(scheduler, output) as cluster:
        yield cluster

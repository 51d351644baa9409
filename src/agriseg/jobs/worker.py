"""What runs on a Dask worker: checks before each task, and the tasks that a task hands on."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, KilledWorker, get_worker, worker_client

from agriseg.errors import ClusterError, InputError
from agriseg.jobs.resume import code_digest

WORKER_DIED = "every worker that tried it died, most likely for lack of memory. Give the workers more."
_MOST_AHEAD = 12


@dataclass(frozen=True)
class Sender:
    """Sends work that first checks its worker, so that one that joins late is checked too.

    `beacon` is a folder beside `output` that exists while the batch runs.
    """

    beacon: Path
    output: Path

    def submit(
        self, client: Client, work: Callable[[], Any], reads: Sequence[Path] = (), priority: int = 0
    ) -> Future[Any]:
        needed = {str(self.beacon): str(self.output)} | {str(path): str(path) for path in reads}
        # Each layer is unpickled only after the one around it has found the worker fit for that.
        same_build_only = partial(_run_if_same_build, code_digest(), cloudpickle.dumps(work))
        task = _checked(version("agriseg"), needed, pickle.dumps(same_build_only))
        return client.submit(task, key=f"agriseg{priority}-{uuid4().hex}", priority=priority)

    def spread[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], reads: Sequence[Path]
    ) -> Generator[Result]:
        """See `executor.Spread`. The results come straight from worker to worker."""
        with worker_client() as client:  # Frees this task's slot, or a single worker would wait for itself.
            ahead = min(_MOST_AHEAD, 3 * sum(client.nthreads().values()))
            running: deque[Future[Any]] = deque()
            try:
                for item in items:
                    running.append(self.submit(client, partial(work, item), reads, priority=1))
                    if len(running) > ahead:
                        yield _value(running.popleft())
                while running:
                    yield _value(running.popleft())
            finally:
                client.cancel(list(running))


def _checked(wanted: str, needed: dict[str, str], pickled: bytes) -> Callable[[], tuple[str | None, Any]]:
    """A task that gives a problem or a value.

    Being nested, it travels as code, so it also runs where agriseg is missing or different.
    """

    def task() -> tuple[str | None, Any]:
        import pickle
        from importlib import metadata
        from pathlib import Path

        from distributed import get_worker

        worker = f"The worker {get_worker().address}"
        try:
            found = f"agriseg {metadata.version('agriseg')}"
        except metadata.PackageNotFoundError:
            found = "no agriseg"
        if found != f"agriseg {wanted}":
            advice = "Install the same version on every worker."
            return f"{worker} has {found}, but this is {wanted}. {advice}", None
        for path, shown in needed.items():
            if not Path(path).exists():
                advice = "Keep inputs and -o on a disk that every worker has at the same path."
                return f"{worker} cannot see {shown}. {advice}", None
        try:
            return None, pickle.loads(pickled)()
        except ImportError as error:
            return f"{worker} lacks {error.name}. Install the same packages on every worker.", None

    return task


def _run_if_same_build(code: str, pickled: bytes) -> Any:
    """Errors that are meant for the user come back as values, which keeps them out of the workers' logs."""
    if code != code_digest():
        return ClusterError(
            f"The worker {get_worker().address} has another build of agriseg {version('agriseg')}. "
            "Install the same one on every worker, and restart them."
        )
    try:
        return pickle.loads(pickled)()
    except InputError as error:
        return type(error)(str(error))
    except OSError as error:
        return OSError(str(error))


def value_of(answer: tuple[str | None, Any]) -> Any:
    """What a task's work returned, or its error raised."""
    problem, value = answer
    if problem:
        raise ClusterError(problem)
    if isinstance(value, InputError | OSError):
        raise value
    return value


def _value(future: Future[Any]) -> Any:
    try:
        return value_of(future.result())
    except KilledWorker:
        raise InputError(WORKER_DIED) from None


def report_progress(topic: str, task: str, share: float) -> None:
    get_worker().log_event(topic, {"task": task.encode(errors="replace").decode(), "share": share})

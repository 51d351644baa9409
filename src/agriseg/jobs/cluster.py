"""The executor of a Dask cluster. Paths go out and small results come back; workers share a disk."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, Security, rpc

from agriseg.errors import ClusterError, InputError
from agriseg.jobs.batch import Progress, Refusal, attempt
from agriseg.jobs.executor import Spread, no_files
from agriseg.jobs.outputs import scratch_near
from agriseg.jobs.worker import WORKER_DIED, Sender, report_progress, value_of

CONNECT_S = 8
FIRST_WORKER_S = 30
"""How long a scheduler that was named by its address may have no worker at the start."""
NO_WORKER_S = 600
"""Long enough for a batch system to replace the workers."""
_LOOK_EVERY_S, _FETCH_S = 2, 30
_WAITING_PER_SLOT = 4


@contextmanager
def open_cluster(scheduler: str | Client, output: Path) -> Iterator[Cluster]:
    """A caller's own client stays open."""
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler)) if isinstance(scheduler, str) else scheduler
        beacon = stack.enter_context(scratch_near(output.resolve() / "cluster"))
        cluster = Cluster(client, Sender(beacon, output.absolute()))
        stack.callback(cluster.close)
        if isinstance(scheduler, str):
            cluster.await_a_worker()
        yield cluster


def _connect(address: str) -> Client:
    async def greet() -> None:
        async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
            identity = await asyncio.wait_for(scheduler.identity(), CONNECT_S)
        if identity["type"] != "Scheduler":
            raise ValueError(f"a {identity['type']} answers")

    try:
        # Client waits for ever on a port that is open but silent. A notebook's thread already has a loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, greet()).result()
        return Client(address, set_as_default=False)
    except Exception as error:  # Whatever else listens there can answer anything.
        raise ClusterError(
            f"--scheduler {address}: no Dask scheduler answers at this address. Start one with "
            "`dask scheduler`, and give the address that it prints, such as tcp://head:8786."
        ) from error


class Cluster:
    """See `executor.Executor`."""

    def __init__(self, client: Client, sender: Sender) -> None:
        self._client, self._sender = client, sender
        self.spread: Spread | None = sender.spread
        self._events: SimpleQueue[Future[Any] | Callable[[], None]] = SimpleQueue()
        self._running: dict[str, tuple[Future[Any], int]] = {}
        self._topics: list[str] = []
        self._threads = 0
        self._looked = self._last_staffed = time.monotonic()
        self._look(NO_WORKER_S)

    @property
    def slots(self) -> int:
        return max(1, self._threads)

    def shared(self, path: Path) -> Path:
        return path.absolute()

    def relayed(self, progress: Progress) -> Progress:
        def pass_on(event: tuple[float, dict[str, Any]]) -> None:
            _, report = event
            self._events.put(partial(progress, report["task"], report["share"]))

        topic = f"agriseg-{uuid4().hex}"
        self._topics.append(topic)
        self._client.subscribe_topic(topic, pass_on)
        return partial(report_progress, topic)

    def map[Item, Result](
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        reads: Callable[[Item], Iterable[Path]] = no_files,
    ) -> Iterator[tuple[int, Result | Refusal]]:
        numbered = enumerate(items)
        while True:
            room = max(0, _WAITING_PER_SLOT * self.slots - len(self._running))
            for number, item in islice(numbered, room):
                # A file that is missing here too is the item's fault, not the worker's.
                self._start(partial(work, item), number, [path for path in reads(item) if path.exists()])
            if not self._running:
                return
            future, number = self._running.pop(self._next_finished().key)
            yield number, self._outcome(future)

    def await_a_worker(self) -> None:
        while not self._threads:
            time.sleep(0.2)
            self._look(FIRST_WORKER_S)

    def close(self) -> None:
        with suppress(ClusterError), self._connected():
            self._client.cancel([future for future, _ in self._running.values()])
            for topic in self._topics:
                self._client.unsubscribe_topic(topic)

    def _start(self, work: Callable[[], Any], number: int, reads: list[Path]) -> None:
        with self._connected():
            future = self._sender.submit(self._client, work, [self.shared(path) for path in reads])
        self._running[future.key] = future, number
        future.add_done_callback(self._events.put)

    def _next_finished(self) -> Future[Any]:
        while True:
            if time.monotonic() - self._looked > _LOOK_EVERY_S:
                self._look(NO_WORKER_S)
            try:
                event = self._events.get(timeout=_LOOK_EVERY_S)
            except Empty:
                continue
            if isinstance(event, Future):
                return event
            event()

    def _outcome(self, future: Future[Any]) -> Any:
        while True:
            try:
                # The answer may have died with its worker since it was announced, and be made again.
                with self._connected(), suppress(TimeoutError):
                    answer = future.result(timeout=_FETCH_S)
                    break
            except KilledWorker:
                return InputError(WORKER_DIED)
            self._look(NO_WORKER_S)
        return attempt(value_of, answer)

    def _look(self, patience_s: float) -> None:
        """Count the workers, which come and go."""
        with self._connected():
            self._threads = sum(self._client.nthreads().values())
        self._looked = time.monotonic()
        if self._threads:
            self._last_staffed = self._looked
        elif self._looked - self._last_staffed > patience_s:
            raise ClusterError(
                f"The scheduler has had no worker for {patience_s:g} s. "
                f"Start one with `dask worker {self._client.scheduler.address}`, and run this again."
            )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        lost = ClusterError(
            "The scheduler has gone. Start it again and repeat this run: finished inputs are kept."
        )
        if self._client.status != "running":
            raise lost
        try:
            yield
        except (OSError, CancelledError) as error:
            raise lost from error

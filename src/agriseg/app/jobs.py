"""Long work, in another process, so that pages stay quick. A job outlives the tab that started it."""

import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Literal

from agriseg.errors import InputError

_GRACE_S = 60
"""How long stopped work has to tidy up, or to save the model that it has trained so far."""
_spares = queue.SimpleQueue[subprocess.Popen[bytes]]()


def add_spare() -> None:
    """Start a process that does the next worker's imports now. Once used, it is replaced."""
    _spares.put(_launch("--spare"))


def _take_spare(afterwards: ExitStack) -> subprocess.Popen[bytes] | None:
    try:
        spare = _spares.get_nowait()
    except queue.Empty:
        return None
    afterwards.callback(add_spare)  # Any sooner, its imports would slow the call down.
    return spare if spare.poll() is None else None


def _launch(*options: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "agriseg.app.worker", *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class Worker:
    """A process that runs one call at a time, and keeps what it has imported or cached between them."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def run[Result](
        self, call: Callable[..., Result], listen: Callable[..., object] = lambda *_: None
    ) -> Result:
        """Wait for `call`, a module's function or a `partial` of one. Any failure is an InputError.

        If it takes `progress` or `notify`, then `listen` gets that name and the arguments of each use.
        """
        with self._lock, ExitStack() as afterwards:
            process = self._process  # `stop` may clear it at any time.
            if process is None or process.poll() is not None:
                process = self._process = _take_spare(afterwards) or _launch()
            kind, answer = _exchange(process, call, listen)
            if kind == "lost":
                self.stop()  # It may not count as ended yet when the next call comes.
        if kind != "result":
            raise InputError(answer)
        result: Result = answer
        return result

    def stop(self) -> None:
        """End the process. Work in hand is interrupted, as by Ctrl-C, when it next reports progress."""
        process, self._process = self._process, None
        if process and process.stdin:
            with suppress(OSError):
                process.stdin.close()
            threading.Thread(target=_reap, args=(process,), daemon=True).start()


def _exchange(
    process: subprocess.Popen[bytes], call: Callable[..., object], listen: Callable[..., object]
) -> tuple[str, Any]:
    assert process.stdin and process.stdout
    request = pickle.dumps(pickle.dumps(call))  # Wrapped, so that the worker's main thread does the imports.
    try:
        process.stdin.write(request)
        process.stdin.flush()
        while (message := pickle.load(process.stdout))[0] not in ("result", "error"):
            listen(*message)
    except EOFError, OSError, ValueError, pickle.UnpicklingError:
        return "lost", "The work ended unexpectedly. The computer may have run out of memory."
    return message[0], message[1]


def _reap(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()


class Job[Result]:
    """One call in a process of its own, started at once. Pages poll its attributes."""

    def __init__(self, call: Callable[..., Result]) -> None:
        self.state: Literal["running", "done", "failed", "cancelled"] = "running"
        self.steps: list[tuple[str, float]] = [("Starting", 0)]
        """Each task that was reported, with its share done."""
        self.notes: list[str] = []
        self.result: Result | None = None
        self.error = ""
        self.is_stopping = False
        self.was_seen = False
        """Whether a page has shown how it ended."""
        self.started = time.monotonic()
        self._worker = Worker()
        threading.Thread(target=self._run, args=(call,), daemon=True).start()

    def cancel(self) -> None:
        """Work that can end early with a result, as training can, is still `done`."""
        self.is_stopping = True
        self._worker.stop()

    def _run(self, call: Callable[..., Result]) -> None:
        try:
            self.result = self._worker.run(call, self._listen)
            self.state = "done"
        except (InputError, OSError) as error:
            self.error = str(error)
            self.state = "cancelled" if self.is_stopping else "failed"
        finally:
            self._worker.stop()

    def _listen(self, kind: str, text: str, share: float = 0) -> None:
        if self.is_stopping:
            self._worker.stop()  # The process may not have existed when `cancel` was called.
        if kind == "notify":
            self.notes.append(text)
        else:
            self.steps.append((text, share))


latest: dict[str, Job[Any]] = {}
"""The last job under each key, such as `map:north.tif`. Every tab sees the same ones."""


def is_running(key: str) -> bool:
    return key in latest and latest[key].state == "running"


def start(key: str, call: Callable[..., object]) -> None:
    """Start `call`, unless a job with this key is still running."""
    if not is_running(key):
        latest[key] = Job(call)

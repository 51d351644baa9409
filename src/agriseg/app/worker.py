"""The process in which long work runs. Calls come pickled on stdin, and answers go pickled to stdout.

Once stdin has ended, the next report of progress raises KeyboardInterrupt. So cancelling, and the death of
the server, both unwind the work from a safe place, and a training still saves its model.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial
from importlib import import_module
from inspect import signature

from agriseg.errors import InputError

_USUAL_IMPORTS = ("agriseg.app.field.tasks", "agriseg.field.map", "agriseg.app.leaf.tasks", "pyogrio")


class _Service:
    def __init__(self) -> None:
        self._requests, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # What a library prints must not get among the answers.
        self._calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._sending = threading.Lock()
        self._must_stop = False

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while call := self._calls.get():
            self._answer(call)

    def _listen(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._calls.put(pickle.load(self._requests))
        self._must_stop = True
        self._calls.put(None)

    def _answer(self, pickled: bytes) -> None:
        offered = {"progress": self._progress, "notify": partial(self._send, "notify")}
        try:
            call = pickle.loads(pickled)
            wanted = offered.keys() & signature(call).parameters.keys()
            self._send("result", call(**{name: offered[name] for name in wanted}))
        except KeyboardInterrupt:
            self._send("error", "The work was stopped.")
        except (InputError, OSError) as error:
            self._send("error", str(error))
        except Exception as error:
            traceback.print_exc()
            self._send("error", f"agriseg failed with {error!r}. The terminal shows where.")

    def _progress(self, task: str, share: float) -> None:
        if self._must_stop:
            self._must_stop = False
            raise KeyboardInterrupt
        self._send("progress", task, share)

    def _send(self, kind: str, *values: object) -> None:
        message = pickle.dumps((kind, *values))
        with self._sending, suppress(OSError):  # The server may be gone.
            self._answers.write(message)
            self._answers.flush()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal's Ctrl-C is for the server.
    service = _Service()
    if "--spare" in sys.argv:
        for module in _USUAL_IMPORTS:
            import_module(module)
    service.serve()
    os._exit(0)  # Tearing PyTorch down takes seconds, and gains nothing.

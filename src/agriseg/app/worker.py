"""The process in which long work runs. Calls come pickled on stdin, and answers go pickled to stdout.

The end of stdin acts as Ctrl-C. So cancelling, and the death of the server, both unwind the work cleanly.
"""

import _thread
import os
import pickle
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import signature
from typing import BinaryIO

from agriseg.errors import InputError


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    lock = threading.Lock()

    def send(kind: str, *values: object) -> None:
        message = pickle.dumps((kind, *values))
        with lock, suppress(OSError):  # With the server gone, a training can still save its model.
            answers.write(message)
            answers.flush()

    with suppress(KeyboardInterrupt):
        threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
        while call := calls.get():
            _answer(call, send)
    os._exit(0)  # Tearing PyTorch down takes seconds, and gains nothing.


def _listen(requests: BinaryIO, calls: queue.SimpleQueue[bytes | None]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(requests))
    _thread.interrupt_main()
    calls.put(None)


def _answer(pickled: bytes, send: Callable[..., None]) -> None:
    try:
        call = pickle.loads(pickled)
        wanted = signature(call).parameters.keys() & {"progress", "notify"}
        send("result", call(**{name: partial(send, name) for name in wanted}))
    except (InputError, OSError) as error:
        send("error", str(error))
    except Exception as error:
        traceback.print_exc()
        send("error", f"agriseg failed with {error!r}. The terminal shows where.")


if __name__ == "__main__":
    main()

"""Work for the app's worker process to import."""

import time

from agriseg.jobs.outputs import whole


def write_slowly(path, progress):
    with whole(path) as draft:
        draft.write_text("half")
        while True:
            progress("Writing", 0.5)
            time.sleep(0.05)


def count_until_stopped(notify):
    try:
        while True:
            notify("counting")
            time.sleep(0.05)
    except KeyboardInterrupt:
        return "kept"

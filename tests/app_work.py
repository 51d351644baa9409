"""Work for the app's worker process to import."""

import time

from agriseg.jobs.outputs import whole


def write_slowly(path, progress):
    with whole(path) as draft:
        draft.write_text("half")
        while True:
            progress("Writing", 0.5)
            time.sleep(0.05)


def count_until_stopped(progress, notify):
    try:
        while True:
            notify("counting")
            progress("Counting", 0)
            time.sleep(0.05)
    except KeyboardInterrupt:
        progress("Saving", 1)
        return "kept"

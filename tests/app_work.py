"""Work for the app's worker process to import."""

import sys
import time

from agriseg.jobs.outputs import whole


def imported_modules():
    return set(sys.modules)


def write_slowly(path, progress):
    with whole(path) as draft:
        draft.write_text("half")
        while True:
            progress("Writing", 0.5)
            time.sleep(0.05)


def map_until_stopped(*arguments, progress, **options):
    """The app's real mapping, held at its first report of progress."""
    from agriseg.app.field.tasks import map_mosaic

    def hold(task, share):
        while True:
            progress("Held", share)
            time.sleep(0.05)

    map_mosaic(*arguments, progress=hold, **options)


def count_until_stopped(progress, notify):
    try:
        while True:
            notify("counting")
            progress("Counting", 0)
            time.sleep(0.05)
    except KeyboardInterrupt:
        progress("Saving", 1)
        return "kept"

"""What every command shows: progress on a terminal, and the files that failed."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from agriseg.jobs.batch import Failure, Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per task. Text after a colon in the task is a live status, not a new task."""
    if not sys.stderr.isatty():
        yield lambda task, share: None
        return

    from rich import console, progress

    columns = (
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        ids: dict[str, progress.TaskID] = {}

        def show(task: str, share: float) -> None:
            key = task.partition(":")[0]
            if key not in ids:
                ids[key] = bars.add_task(task, total=1)
            bars.update(ids[key], description=task, completed=share)

        yield show


def exit_if_any_failed(failures: Sequence[Failure], done: int) -> None:
    """List a batch's bad files. The status is 1, or 2 if no file was good."""
    for failure in failures:
        typer.echo(f"Failed: {failure.message}", err=True)
    if failures:
        raise typer.Exit(1 if done else 2)


def split_names(text: str | None) -> list[str] | None:
    """Read an option such as `--classes "soil, crop, weed"`."""
    return None if text is None else [name.strip() for name in text.split(",")]

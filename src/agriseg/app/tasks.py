"""Calls for the worker that both pages make. Nothing here imports the UI, or PyTorch until it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import agriseg
from agriseg.jobs.batch import Progress


def train(
    data: Path, output: Path, *, progress: Progress, notify: Callable[[str], object], **options: Any
) -> Path:
    """`agriseg.train`, with a result that the server can read without PyTorch."""
    return agriseg.train(data, output, progress=progress, notify=notify, **options).model

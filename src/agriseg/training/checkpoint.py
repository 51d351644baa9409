"""A run's state on disk, from which the same command carries on."""

import hashlib
import pickle
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from agriseg.jobs.outputs import whole


class Checkpoint:
    """Belongs to one output file and one `run`: a description of everything that decides the result."""

    def __init__(self, output: Path, run: object) -> None:
        self.path = output.with_name(f"{output.name}.checkpoint")
        self.run = hashlib.sha256(repr((version("agriseg"), run)).encode()).hexdigest()

    def save(self, state: dict[str, Any]) -> None:
        with whole(self.path) as draft:
            torch.save({"run": self.run, "state": state}, draft)

    def load(self) -> dict[str, Any] | None:
        """The state, unless there is none, or it is damaged or another run's."""
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except OSError, EOFError, RuntimeError, pickle.UnpicklingError:
            return None
        return saved["state"] if saved.get("run") == self.run else None

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

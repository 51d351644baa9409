"""A run's losses and validation scores, by step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

RECENT_STEPS = 20


@dataclass
class Log:
    """Each row has `step`, `seconds` and the mean `loss` since the row before. Some also have scores."""

    rows: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """Those since the last row."""

    def add_row(self, step: int, seconds: float, scores: Mapping[str, float]) -> None:
        loss = fmean(self.losses) if self.losses else math.nan
        if self.rows and self.rows[-1]["step"] == step:
            loss = self.rows.pop()["loss"]
        self.rows.append({"step": step, "seconds": seconds, "loss": loss, **scores})
        self.losses = []

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row))

    @property
    def last_validated(self) -> dict[str, float]:
        return next((row for row in reversed(self.rows) if "miou" in row), {})

    @property
    def recent_loss(self) -> float | None:
        if self.losses:
            return fmean(self.losses[-RECENT_STEPS:])
        return self.rows[-1]["loss"] if self.rows else None


def curve(rows: Sequence[Mapping[str, float]], column: str) -> list[tuple[int, float]]:
    """The steps at which a column has a number, with that number."""
    return [(int(row["step"]), row[column]) for row in rows if math.isfinite(row.get(column, math.nan))]

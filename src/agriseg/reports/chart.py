"""Charts of points and lines, as SVG. The browser draws the text, in its own fonts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agriseg.reports.page import data_uri, render

_WIDTH_PX = 540
_LONGEST_NAME = 18
_LETTER_PX = 7
_MARKS = {"dots": "h0", "large-dots": "h0", "crosses": "m-2 -2l4 4m0 -4l-4 4"}
"""What is drawn at each point. A line of no length, with round ends, is a dot."""


@dataclass(frozen=True)
class Trace:
    x: ArrayLike
    y: ArrayLike
    colour: str
    style: Literal["line", "dotted", "dots", "large-dots", "crosses"]


@dataclass(frozen=True)
class Axis:
    """Runs from `start`, at the left or bottom, to `end`. `ticks` gives the text at each marked value."""

    title: str
    start: float
    end: float
    ticks: Mapping[float, str]
    is_log: bool = False

    @classmethod
    def linear(cls, title: str, values: Sequence[float], *, from_zero: bool = False) -> Self:
        low, high = 0 if from_zero else min(values, default=0), max(values, default=1)
        margin = 0.04 * (high - low) if not math.isclose(low, high) else 0.1 * abs(high) or 1
        start, end = 0 if from_zero else low - margin, high + margin
        return cls(title, start, end, _labelled(_round_values(start, end)))

    @classmethod
    def log(cls, title: str, values: Sequence[float]) -> Self:
        start, end = min(values, default=1) / 1.15, max(values, default=10) * 1.15
        powers = range(math.floor(math.log10(start)), math.ceil(math.log10(end)))
        digits = (1, 2, 5) if len(powers) < 5 else (1,)
        ticks = [
            tick for power in powers for digit in digits if start <= (tick := digit * 10.0**power) <= end
        ]
        return cls(title, start, end, _labelled(ticks if len(ticks) > 2 else _round_values(start, end)), True)

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        """The names at 0, 1, 2, ..., from the top down."""
        return cls("", len(names) - 0.5, -0.5, dict(enumerate(map(_short, names))))

    def place(self, values: ArrayLike, start_px: float, end_px: float) -> NDArray[np.float64]:
        scale = np.log if self.is_log else np.asarray
        start, end = scale([self.start, self.end])
        share = (scale(np.asarray(values, float)) - start) / (end - start)
        return np.asarray(start_px + share * (end_px - start_px)).round(1)


def chart_uri(
    traces: Sequence[Trace], x: Axis, y: Axis, legend: Mapping[str, str], height_px: int = 320
) -> str:
    """An image for a page. `legend` gives each name's colour."""
    keys = [(_short(name), colour) for name, colour in legend.items()]
    left = (32 if y.title else 12) + _LETTER_PX * max(map(len, y.ticks.values()), default=0)
    right = _WIDTH_PX - 28 - _LETTER_PX * max((len(name) for name, _ in keys), default=0)
    top, bottom = 8, height_px - (42 if x.title else 24)

    def path(trace: Trace) -> str:
        across, up = x.place(trace.x, left, right).tolist(), y.place(trace.y, bottom, top).tolist()
        points = [f"{one:.1f} {other:.1f}" for one, other in zip(across, up, strict=True)]
        mark = _MARKS.get(trace.style)
        return "".join(f"M{point}{mark}" for point in points) if mark else f"M{'L'.join(points)}"

    drawing = render(
        "chart.svg",
        size=(_WIDTH_PX, height_px),
        frame=(left, top, right, bottom),
        titles=(x.title, y.title),
        x_ticks=zip(x.place(list(x.ticks), left, right), x.ticks.values(), strict=True),
        y_ticks=zip(y.place(list(y.ticks), bottom, top), y.ticks.values(), strict=True),
        traces=[(trace, path(trace)) for trace in traces if np.size(trace.x)],
        keys=keys,
    )
    return data_uri(drawing.encode(), "image/svg+xml")


def _round_values(start: float, end: float) -> list[float]:
    """Three to seven of them, evenly spaced."""
    rough = (end - start) / 6.5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= rough)
    return [step * count for count in range(math.ceil(start / step), math.floor(end / step) + 1)]


def _labelled(values: Sequence[float]) -> dict[float, str]:
    return {value: f"{value:,.10g}" for value in values}


def _short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))  # XML has no way to write most control characters.
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"

"""The growth report's figures."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from agriseg.leaf.growth.curves import Curve, fitted
from agriseg.leaf.growth.treatments import Comparison
from agriseg.reports.chart import Axis, Trace, chart_uri

MOST_TIMES = 200
"""A longer series is thinned: a plot is only about twice as many pixels wide."""
_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf")
_OTHERS, _GREY = "smaller", "#cccccc"


def plot_plants(plants: Sequence[Curve], unit: str) -> tuple[str, str]:
    """Projected area, and the same on a log axis, where the slope is the relative growth rate."""
    by_treatment = any(plant.treatment for plant in plants)
    names = [(plant.treatment or "no treatment") if by_treatment else plant.plant for plant in plants]
    colours = dict(zip(dict.fromkeys(names), cycle(_COLOURS)))
    traces = [
        trace for plant, name in zip(plants, names, strict=True) for trace in _traces(plant, colours[name])
    ]
    legend = colours if len(colours) <= len(_COLOURS) else {}  # Where colours repeat, it would mislead.
    title, areas = f"Projected area ({unit})", _areas(traces)
    return (
        chart_uri(traces, _days(plants), Axis.linear(title, areas, from_zero=True), legend),
        chart_uri(traces, _days(plants), Axis.log(f"{title}, log scale", areas), legend),
    )


def plot_leaves(leaves: Sequence[Curve], unit: str) -> str:
    """Where the colours run out, the smaller leaves are grey, and lie beneath the others."""
    by_size = sorted(leaves, key=lambda leaf: -sum(point.area or 0 for point in leaf.points))
    named = {leaf.leaf for leaf in by_size[: len(_COLOURS)]}
    traces = [trace for leaf in by_size[len(_COLOURS) :] for trace in _traces(leaf, _GREY)]
    legend = {}
    for leaf, colour in zip((leaf for leaf in leaves if leaf.leaf in named), _COLOURS, strict=False):
        traces += _traces(leaf, colour)
        legend[f"leaf {leaf.leaf}"] = colour
    if len(leaves) > len(named):
        legend[_OTHERS] = _GREY
    areas = Axis.linear(f"Leaf area ({unit})", _areas(traces), from_zero=True)
    return chart_uri(traces, _days(leaves), areas, legend)


def plot_comparison(comparison: Comparison) -> str:
    """One dot per plant, above the treatment's mean and its interval."""
    traces, values = [], []
    for place, group in enumerate(comparison.groups):
        interval = [end for end in (group.mean.low, group.mean.high) if end is not None]
        values += [*group.values, *interval]
        staggered = place + np.linspace(-0.3, 0, len(group.values))  # So that equal values all show.
        traces += [
            Trace(group.values, staggered, "#2f7d4599", "large-dots" if len(staggered) < 50 else "dots"),
            Trace([group.mean.value], [place + 0.2], "black", "large-dots"),
            Trace(interval, [place + 0.2] * len(interval), "black", "line"),
        ]
    names = [group.treatment for group in comparison.groups]
    return chart_uri(traces, Axis.linear("", values), Axis.named(names), {}, 40 + 45 * len(names))


def _traces(curve: Curve, colour: str) -> Iterator[Trace]:
    stride = math.ceil(len(curve.points) / MOST_TIMES)
    days, areas = fitted(curve.points)
    yield Trace(days[::stride], areas[::stride], colour, "dots")
    left_out = {point.day: point.area for point in curve.points[::stride] if point.left_out and point.area}
    yield Trace(list(left_out), list(left_out.values()), colour, "crosses")
    if curve.logistic:
        smooth = np.linspace(days[0], days[-1], 50)
        fit = curve.logistic.at(smooth)
        shown = fit > areas.min() / 10  # A fit's first values can be too small for any log axis.
        yield Trace(smooth[shown], fit[shown], colour, "line")
    elif days.size:
        yield Trace(days[::stride], areas[::stride], colour, "dotted")
    else:
        yield Trace(list(left_out), list(left_out.values()), colour, "dotted")


def _days(curves: Sequence[Curve]) -> Axis:
    return Axis.linear("Day", [curve.points[end].day for curve in curves for end in (0, -1)])


def _areas(traces: Sequence[Trace]) -> list[float]:
    return [area for trace in traces for area in np.ravel(trace.y).tolist()]

"""The growth report's figures."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from agriseg.leaf.growth.curves import Curve, fitted
from agriseg.leaf.growth.treatments import Comparison
from agriseg.reports.chart import Axis, Trace, chart_uri

_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
)
_OTHERS = "smaller"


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
    ranked = sorted(leaves, key=lambda leaf: -sum(point.area or 0 for point in leaf.points))
    named = {leaf.leaf for leaf in ranked[: len(_COLOURS) - (len(leaves) > len(_COLOURS))]}
    names = [f"leaf {leaf.leaf}" if leaf.leaf in named else _OTHERS for leaf in leaves]
    colours = dict(zip((name for name in names if name != _OTHERS), _COLOURS, strict=False))
    colours |= {_OTHERS: "#cccccc"} if _OTHERS in names else {}
    traces = [
        trace for leaf, name in zip(leaves, names, strict=True) for trace in _traces(leaf, colours[name])
    ]
    areas = Axis.linear(f"Leaf area ({unit})", _areas(traces), from_zero=True)
    return chart_uri(traces, _days(leaves), areas, colours)


def plot_comparison(comparison: Comparison) -> str:
    """One dot per plant, beside the treatment's mean and its interval."""
    traces, values = [], []
    for place, group in enumerate(comparison.groups):
        interval = [end for end in group.mean[1:] if end is not None]
        values += [*group.values, *interval]
        traces += [
            *(Trace([value], [place - 0.12], "#2f7d4599", "large-dots") for value in group.values),
            Trace([group.mean.value], [place + 0.15], "black", "large-dots"),
            Trace(interval, [place + 0.15] * len(interval), "black", "line"),
        ]
    names = [group.treatment for group in comparison.groups]
    return chart_uri(traces, Axis.linear("", values), Axis.named(names), {}, 40 + 45 * len(names))


def _traces(curve: Curve, colour: str) -> Iterator[Trace]:
    days, areas = fitted(curve.points)
    yield Trace(days, areas, colour, "dots")
    left_out = {point.day: point.area for point in curve.points if point.left_out and point.area}
    yield Trace(list(left_out), list(left_out.values()), colour, "crosses")
    if curve.logistic:
        smooth = np.linspace(days[0], days[-1], 50)
        fit = curve.logistic.at(smooth)
        shown = fit > areas.min() / 10  # A fit's first values can be too small for any log axis.
        yield Trace(smooth[shown], fit[shown], colour, "line")
    else:
        yield Trace(days, areas, colour, "dotted")


def _days(curves: Sequence[Curve]) -> Axis:
    return Axis.linear("Day", [point.day for curve in curves for point in curve.points])


def _areas(traces: Sequence[Trace]) -> list[float]:
    return [area for trace in traces for area in np.ravel(trace.y).tolist()]

"""The growth report's figures. Users' names are drawn as plain text, never as formulas."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from agriseg.leaf.growth.curves import Curve, fitted
from agriseg.leaf.growth.treatments import Comparison
from agriseg.reports.page import data_uri

_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "agriseg",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}
_LONGEST_NAME = 18
_COLOUR_COUNT = 10
_OTHERS = "smaller"


@rc_context(_STYLE)
def plot_plants(plants: Sequence[Curve], unit: str) -> str:
    """Projected area, and the same on a log axis, where the slope is the relative growth rate."""
    figure = Figure((11, 3.8))
    figure.subplots_adjust(0.07, 0.13, 0.86, 0.97, wspace=0.22)
    by_treatment = any(plant.treatment for plant in plants)
    names = [(plant.treatment or "no treatment") if by_treatment else plant.plant for plant in plants]
    linear, log = figure.subplots(1, 2)
    for axes in (linear, log):
        _draw(axes, plants, names, f"Projected area ({unit})")
    if any(point.area for plant in plants for point in plant.points):
        log.set(yscale="log", ylabel=f"Projected area ({unit}), log scale")
        log.yaxis.set_major_formatter("{x:g}")
        log.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    linear.set_ylim(bottom=0)
    _legend(log, names)
    return _uri(figure)


@rc_context(_STYLE)
def plot_leaves(leaves: Sequence[Curve], unit: str) -> str:
    figure = Figure((5.4, 3.2))
    figure.subplots_adjust(0.14, 0.14, 0.83, 0.97)
    axes = figure.subplots()
    ranked = sorted(leaves, key=lambda leaf: -sum(point.area or 0 for point in leaf.points))
    named = {leaf.leaf for leaf in ranked[: _COLOUR_COUNT - (len(leaves) > _COLOUR_COUNT)]}
    names = [f"leaf {leaf.leaf}" if leaf.leaf in named else _OTHERS for leaf in leaves]
    _draw(axes, leaves, names, f"Leaf area ({unit})")
    axes.set_ylim(bottom=0)
    _legend(axes, names)
    return _uri(figure)


@rc_context(_STYLE)
def plot_comparison(comparison: Comparison) -> str:
    """One dot per plant, beside the treatment's mean and its interval."""
    groups = comparison.groups
    height = 0.6 + 0.45 * len(groups)
    figure = Figure((5.4, height))
    figure.subplots_adjust(0.25, 0.3 / height, 0.97, 0.98)
    axes = figure.subplots()
    for place, group in enumerate(groups):
        axes.plot(group.values, np.full(len(group.values), place - 0.12), "o", color="#2f7d45", alpha=0.6)
        axes.plot(group.mean.value, place + 0.15, "D", color="black", markersize=4)
        if group.mean.low is not None and group.mean.high is not None:
            axes.plot([group.mean.low, group.mean.high], [place + 0.15] * 2, color="black")
    axes.set_yticks(range(len(groups)), [_short(group.treatment) for group in groups])
    axes.locator_params("x", nbins=5)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    return _uri(figure)


def _draw(axes: Axes, curves: Sequence[Curve], names: Sequence[str], label: str) -> None:
    for curve, name in zip(curves, names, strict=True):
        colour, (days, areas) = _colour(names, name), fitted(curve.points)
        axes.plot(days, areas, "o" if curve.logistic else "o:", color=colour, markersize=2.5, linewidth=0.8)
        if left_out := [(point.day, point.area) for point in curve.points if point.left_out and point.area]:
            axes.plot(*np.transpose(left_out), "x", color=colour, markersize=3, alpha=0.5)
        if curve.logistic:
            smooth = np.linspace(days[0], days[-1], 50)
            axes.plot(smooth, curve.logistic.at(smooth), color=colour, linewidth=1.2)
    axes.set(xlabel="Day", ylabel=label)


def _colour(names: Sequence[str], name: str) -> str:
    return (
        "0.8" if name == _OTHERS else f"C{list(dict.fromkeys(n for n in names if n != _OTHERS)).index(name)}"
    )


def _legend(axes: Axes, names: Sequence[str]) -> None:
    """Beyond ten names the colours repeat, and a legend would mislead."""
    if len(distinct := sorted(dict.fromkeys(names), key=_OTHERS.__eq__)) <= _COLOUR_COUNT:
        marks = [Line2D([], [], marker="o", linestyle="", color=_colour(names, name)) for name in distinct]
        axes.legend(marks, map(_short, distinct), loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)


def _short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _uri(figure: Figure) -> str:
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return data_uri(drawing.getvalue(), "image/svg+xml")

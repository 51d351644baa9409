"""A study's figures, as files for a paper. Users' names are drawn as plain text, never as formulas."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from agriseg.studies.results import Results

_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "agriseg",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "font.size": 9,
}
_LONGEST_NAME = 32
_COLOURS = 10


@rc_context(_STYLE)
def write_figures(folder: Path, results: Results) -> None:
    """`seeds` and `curves`, each as SVG and PDF."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws SVG text in its own fonts.
        for name, figure in {"seeds": _seeds(results), "curves": _curves(results)}.items():
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            figure.set_layout_engine("none")
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _seeds(results: Results) -> Figure:
    figure = Figure((10, 0.7 + 0.3 * len(results.networks)))
    axes = figure.subplots()
    for place, network in enumerate(results.networks.values()):
        values = 100 * np.array(list(next(iter(network.tests.values())).metrics["miou"].values()))
        axes.plot(values, np.full(len(values), place), "o", color=f"C{place}", alpha=0.7)
        axes.plot(values.mean(), place, "|", color="black", markersize=13)
    axes.set_yticks(range(len(results.networks)), [_short(name) for name in results.networks])
    axes.set(xlabel="Test mIoU (%): each seed, and their mean", ylim=(len(results.networks) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    return figure


def _curves(results: Results) -> Figure:
    figure = Figure((10, max(3.6, 0.22 * len(results.networks))))  # Room for the legend.
    styles: list[dict[str, Any]] = [
        {"color": f"C{place}", "linestyle": ("-", "--", ":")[place // _COLOURS % 3], "marker": "."}
        for place in range(len(results.networks))
    ]
    plots = {"loss": ("Training loss", 1), "miou": ("Validation mIoU (%)", 100)}
    for axes, (curve, (label, factor)) in zip(figure.subplots(1, 2), plots.items(), strict=True):
        for network, style in zip(results.networks.values(), styles, strict=True):
            for run in network.runs.values():
                steps, values = np.reshape(run.curves[curve], (-1, 2)).T
                axes.plot(steps, factor * values, linewidth=1, markersize=4, alpha=0.8, **style)
        axes.set(xlabel="Step", ylabel=label, xlim=(0, None))
    # A leading space keeps a name that starts with an underscore in the legend.
    names = [f" {_short(name)}" for name in results.networks]
    figure.legend([Line2D([], [], **style) for style in styles], names, loc="outside right upper")
    return figure


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"

"""The growth report. Of a large trial it shows a part, so that it opens at once; the tables hold all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from agriseg.leaf.growth.curves import UNIT_SYMBOLS, Curve
from agriseg.leaf.growth.plots import MOST_TIMES, plot_comparison, plot_leaves, plot_plants
from agriseg.leaf.growth.results import Growth
from agriseg.leaf.growth.treatments import Comparison, Difference
from agriseg.reports.page import write_page

_MOST_PLANTS, _MOST_LEAF_PLOTS, _MOST_LEAVES, _MOST_PAIRS = 120, 48, 1000, 28


def write_report(path: Path, growth: Growth) -> None:
    unit, plants = UNIT_SYMBOLS[growth.unit], _of_every_treatment(growth.plants, _MOST_PLANTS)
    write_page(
        path,
        "growth.html",
        growth=growth,
        unit=unit,
        plant_count=len({(plant.plant, plant.treatment) for plant in growth.plants}),
        first_day=min(plant.points[0].day for plant in growth.plants),
        last_day=max(plant.points[-1].day for plant in growth.plants),
        is_thinned=any(len(plant.points) > MOST_TIMES for plant in growth.plants),
        plants=plants,
        overview=plot_plants(plants, unit),
        comparisons=[(each, plot_comparison(each), _clearest(each)) for each in growth.comparisons],
        details=[(plant, leaves, plot_leaves(leaves, unit)) for plant, leaves in _with_leaves(growth)],
    )


def _of_every_treatment(plants: Sequence[Curve], most: int) -> list[Curve]:
    """The first few plants of each treatment, in their own order."""
    places = defaultdict(list)
    for place, plant in enumerate(plants):
        places[plant.treatment].append(place)
    in_turns = [place for place in chain(*zip_longest(*places.values())) if place is not None]
    return [plants[place] for place in sorted(in_turns[:most])]


def _with_leaves(growth: Growth) -> Iterator[tuple[Curve, list[Curve]]]:
    leaves = defaultdict(list)
    for leaf in growth.leaves:
        leaves[leaf.plant, leaf.camera, leaf.treatment].append(leaf)
    most = min(_MOST_LEAF_PLOTS, max(1, _MOST_LEAVES * len(growth.plants) // len(growth.leaves)))
    for plant in _of_every_treatment(growth.plants, most):
        yield plant, leaves[plant.plant, plant.camera, plant.treatment]


def _clearest(comparison: Comparison) -> Sequence[Difference]:
    pairs = comparison.differences
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    return sorted(pairs, key=lambda pair: 1 if pair.p is None else pair.p)[:_MOST_PAIRS]

"""Treatments compared. The plant is the unit: its leaves, frames and cameras are not replicates."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from agriseg.leaf.growth.curves import UNIT_SYMBOLS, Curve, Unit, fitted
from agriseg.leaf.growth.facts import canonical, natural
from agriseg.leaf.growth.fits import Estimate, Sizes, relative_growth_rates
from agriseg.scoring.statistics import Spread, welch_test
from agriseg.scoring.student import t_95

_BASELINES = ("control", "ctrl")
_SAME_ROUND_SHARE = 0.25
"""Plants are photographed one after another. Times this near, as a share of the usual step, are one round."""


@dataclass(frozen=True)
class Group:
    """One treatment's values of a trait, one per plant."""

    treatment: str
    values: tuple[float, ...]
    mean: Estimate


@dataclass(frozen=True)
class Difference:
    """`treatment` minus `baseline`, by Welch's t-test. `p_holm` allows for the trait's other pairs."""

    treatment: str
    baseline: str
    estimate: Estimate
    p: float | None
    p_holm: float | None = None


@dataclass(frozen=True)
class Comparison:
    trait: str
    title: str
    groups: tuple[Group, ...]
    differences: tuple[Difference, ...]


def compare(plants: Sequence[Curve], unit: Unit) -> list[Comparison]:
    curves = [curve for curve in plants if curve.treatment and fitted(curve.points).days.size]
    if len({curve.treatment for curve in curves}) < 2:
        return []
    comparisons = (_compare(trait, title, curves, values) for trait, title, values in _traits(curves, unit))
    return [comparison for comparison in comparisons if len(comparison.groups) > 1]


def _traits(curves: Sequence[Curve], unit: Unit) -> Iterator[tuple[str, str, Sequence[float | None]]]:
    """Each trait's name, title and value per curve. Growth slows with age, so only shared days count."""
    sizes, symbol = [fitted(curve.points) for curve in curves], UNIT_SYMBOLS[unit]
    steps = np.concatenate([np.diff(each.days) for each in sizes])
    slack = _SAME_ROUND_SHARE * float(np.median(steps)) if steps.size else 0
    followed = [each for each in sizes if len(each.days) > 1] or sizes
    first, last = max(each.days[0] for each in followed), min(each.days[-1] for each in followed)
    rates = relative_growth_rates([_between(each, first - slack, last + slack) for each in sizes])
    title = f"Relative growth rate, days {first:.4g} to {last:.4g} (per day)"
    yield "rgr_per_day", title, [rate.value if rate else None for rate in rates]
    title = f"Projected area on day {last:.4g} ({symbol})"
    yield f"area_{unit}", title, [_area_on(each, last, slack) for each in sizes]
    # Comparing only the plants that have levelled off would favour the early ones.
    fits = [curve.logistic for curve in curves if curve.logistic]
    if len(fits) == len(curves):
        yield f"final_area_{unit}", f"Final area ({symbol})", [fit.final_area.value for fit in fits]
        yield "midpoint_day", "Day of fastest growth", [fit.midpoint_day.value for fit in fits]


def _between(sizes: Sizes, first_day: float, last_day: float) -> Sizes:
    kept = (sizes.days >= first_day) & (sizes.days <= last_day)
    return Sizes(sizes.days[kept], sizes.areas[kept])


def _area_on(sizes: Sizes, day: float, slack: float) -> float | None:
    is_covered = sizes.days[0] - slack <= day <= sizes.days[-1] + slack
    return math.exp(np.interp(day, sizes.days, np.log(sizes.areas))) if is_covered else None


def _compare(trait: str, title: str, curves: Sequence[Curve], values: Sequence[float | None]) -> Comparison:
    cameras: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for curve, value in zip(curves, values, strict=True):
        if value is not None:
            cameras[curve.treatment][curve.plant].append(value)
    groups, spreads = [], {}
    for treatment in sorted(cameras, key=lambda name: (canonical(name) not in _BASELINES, natural(name))):
        by_plant = tuple(map(fmean, cameras[treatment].values()))
        spread = spreads[treatment] = Spread.of(by_plant)
        groups.append(Group(treatment, by_plant, _estimate(spread.mean, [spread], spread.count - 1)))
    differences = []
    for (baseline, other), (treatment, own) in combinations(spreads.items(), 2):
        gap, test = own.mean - other.mean, welch_test(own, other)
        estimate = _estimate(gap, [own, other], test.freedom) if test else Estimate(gap)
        differences.append(Difference(treatment, baseline, estimate, test.p if test else None))
    return Comparison(trait, title, tuple(groups), _with_holm(differences))


def _estimate(value: float, spreads: Sequence[Spread], freedom: float) -> Estimate:
    """`value` is the mean of one sample, or the difference between two."""
    error = math.sqrt(sum((spread.std or 0) ** 2 / spread.count for spread in spreads))
    if not error:
        return Estimate(value)
    margin = t_95(freedom) * error
    return Estimate(value, value - margin, value + margin)


def _with_holm(differences: Sequence[Difference]) -> tuple[Difference, ...]:
    ranked = sorted(each.p for each in differences if each.p is not None)
    adjusted, highest = {}, 0.0
    for rank, p in enumerate(ranked):
        highest = adjusted[p] = min(1.0, max(highest, p * (len(ranked) - rank)))
    return tuple(each if each.p is None else replace(each, p_holm=adjusted[each.p]) for each in differences)

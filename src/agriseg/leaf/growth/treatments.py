"""Treatments compared. The plant is the unit: its leaves, frames and cameras are not replicates."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from agriseg.leaf.growth.curves import Curve, Unit, fitted
from agriseg.leaf.growth.fits import Estimate, relative_growth_rate
from agriseg.leaf.growth.frames import natural
from agriseg.leaf.growth.student import t_95, two_sided_p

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
    curves = [curve for curve in plants if curve.treatment and fitted(curve.points)[0].size]
    if len({curve.treatment for curve in curves}) < 2:
        return []
    traits = _traits(curves, unit)
    comparisons = (_compare(trait, title, curves, value_of) for trait, title, value_of in traits)
    return [comparison for comparison in comparisons if len(comparison.groups) > 1]


def _traits(
    curves: Sequence[Curve], unit: Unit
) -> Iterator[tuple[str, str, Callable[[Curve], float | None]]]:
    """Growth slows with age, so rates and areas are compared over days that the plants have in common."""
    all_days = [fitted(curve.points)[0] for curve in curves]
    steps = np.concatenate([np.diff(days) for days in all_days])
    slack = _SAME_ROUND_SHARE * float(np.median(steps)) if steps.size else 0
    followed = [days for days in all_days if len(days) > 1] or all_days
    first, last = max(days[0] for days in followed), min(days[-1] for days in followed)
    shown = "cm²" if unit == "cm2" else unit

    def rate(curve: Curve) -> float | None:
        days, areas = fitted(curve.points)
        shared = (days >= first - slack) & (days <= last + slack)
        estimate = relative_growth_rate(days[shared], areas[shared])
        return estimate.value if estimate else None

    def last_area(curve: Curve) -> float | None:
        days, areas = fitted(curve.points)
        is_covered = days[0] - slack <= last <= days[-1] + slack
        return float(np.exp(np.interp(last, days, np.log(areas)))) if is_covered else None

    yield "rgr_per_day", f"Relative growth rate, days {first:.3g} to {last:.3g} (per day)", rate
    yield f"area_{unit}", f"Projected area on day {last:.3g} ({shown})", last_area
    # Comparing only the plants that have levelled off would favour the early ones.
    fits = {curve: curve.logistic for curve in curves if curve.logistic}
    if len(fits) == len(curves):
        yield f"final_area_{unit}", f"Final area ({shown})", lambda curve: fits[curve].final_area.value
        yield "midpoint_day", "Day of fastest growth", lambda curve: fits[curve].midpoint_day.value


def _compare(
    trait: str, title: str, curves: Sequence[Curve], value_of: Callable[[Curve], float | None]
) -> Comparison:
    views: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for curve in curves:
        if (value := value_of(curve)) is not None:
            views[curve.treatment][curve.plant].append(value)
    order = sorted(views, key=lambda name: (name.casefold() not in ("control", "ctrl"), natural(name)))
    groups = [_group(treatment, views[treatment]) for treatment in order]
    differences = [_welch(group, baseline) for baseline, group in combinations(groups, 2)]
    return Comparison(trait, title, tuple(groups), _with_holm(differences))


def _group(treatment: str, by_plant: Mapping[str, Sequence[float]]) -> Group:
    values = tuple(float(np.mean(cameras)) for cameras in by_plant.values())
    return Group(
        treatment, values, _estimate(float(np.mean(values)), _variance_of_mean(values), len(values) - 1)
    )


def _variance_of_mean(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) / len(values) if len(values) > 1 else 0


def _estimate(value: float, variance: float, freedom: float) -> Estimate:
    if not variance:
        return Estimate(value)
    margin = t_95(float(freedom)) * float(np.sqrt(variance))
    return Estimate(value, value - margin, value + margin)


def _welch(group: Group, baseline: Group) -> Difference:
    difference = group.mean.value - baseline.mean.value
    counts = np.array([len(group.values), len(baseline.values)])
    variances = np.array([_variance_of_mean(group.values), _variance_of_mean(baseline.values)])
    if counts.min() < 2 or not variances.any():
        return Difference(group.treatment, baseline.treatment, Estimate(difference), None)
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    p = two_sided_p(difference / np.sqrt(variances.sum()), freedom)
    return Difference(group.treatment, baseline.treatment, _estimate(difference, variances.sum(), freedom), p)


def _with_holm(differences: Sequence[Difference]) -> tuple[Difference, ...]:
    ranked = sorted(each.p for each in differences if each.p is not None)
    adjusted = np.maximum.accumulate(np.array(ranked) * np.arange(len(ranked), 0, -1)).clip(max=1).tolist()
    return tuple(
        each if each.p is None else replace(each, p_holm=adjusted[ranked.index(each.p)])
        for each in differences
    )

"""What `growth` gives: typed results, and the rows of their tables."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agriseg.leaf.growth.curves import Curve, Point, Unit, area_of
from agriseg.leaf.growth.fits import Estimate
from agriseg.leaf.growth.treatments import Comparison

type Row = dict[str, object]

REPORT = "report.html"


@dataclass(frozen=True)
class Growth:
    """One curve per plant and camera, one per leaf, and the treatments compared. Areas are in `unit`."""

    output: Path
    unit: Unit
    plants: list[Curve]
    leaves: list[Curve]
    comparisons: list[Comparison]
    notes: list[str]

    @property
    def report(self) -> Path:
        return self.output / REPORT


TABLES: dict[str, Callable[[Growth], Iterator[Row]]] = {
    "plant_series.csv": lambda growth: _series_rows(growth.plants),
    "leaf_series.csv": lambda growth: _series_rows(growth.leaves),
    "plant_fits.csv": lambda growth: (_fit_row(curve, growth.unit) for curve in growth.plants),
    "leaf_fits.csv": lambda growth: (_fit_row(curve, growth.unit) for curve in growth.leaves),
    "treatments.csv": lambda growth: _treatment_rows(growth.comparisons),
    "comparisons.csv": lambda growth: _comparison_rows(growth.comparisons),
}


def _names(curve: Curve) -> Row:
    names: Row = {"plant": curve.plant, "camera": curve.camera, "treatment": curve.treatment}
    return names if curve.leaf is None else names | {"leaf": curve.leaf}


def _series_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    for curve in curves:
        names, previous = _names(curve), None
        for point in curve.points:
            first = point.leaves[0]
            yield {
                **names,
                "day": point.day,
                "photo": first.photo,
                **({"leaf_in_photo": first.number} if curve.leaf else {"leaf_count": len(point.leaves)}),
                "area_cm2": area_of(point.leaves, "cm2"),
                "area_px": area_of(point.leaves, "px"),
                "rgr_per_day": _rate_between(previous, point),
                "left_out": point.left_out,
            }
            previous = previous if point.left_out else point


def _rate_between(earlier: Point | None, later: Point) -> float | None:
    if earlier is None or later.left_out or not earlier.area or not later.area:
        return None
    return math.log(later.area / earlier.area) / (later.day - earlier.day)


def _with_interval(name: str, estimate: Estimate | None) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or (None,) * 3, strict=True))


def _fit_row(curve: Curve, unit: Unit) -> Row:
    days, logistic = [point.day for point in curve.points if not point.left_out], curve.logistic
    return {
        **_names(curve),
        "times_fitted": len(days),
        "first_day": min(days, default=None),
        "last_day": max(days, default=None),
        **_with_interval("rgr_per_day", curve.rgr_per_day),
        **_with_interval(f"final_area_{unit}", logistic.final_area if logistic else None),
        **_with_interval("logistic_rate_per_day", logistic.rate_per_day if logistic else None),
        **_with_interval("midpoint_day", logistic.midpoint_day if logistic else None),
        "no_logistic_reason": curve.no_logistic_reason,
    }


def _treatment_rows(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        for group in comparison.groups:
            yield {
                "trait": comparison.trait,
                "treatment": group.treatment,
                "plants": len(group.values),
                **_with_interval("mean", group.mean),
                "meaning": comparison.title,
            }


def _comparison_rows(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        for each in comparison.differences:
            names: Row = {"trait": comparison.trait, "treatment": each.treatment, "baseline": each.baseline}
            yield names | _with_interval("difference", each.estimate) | {"p": each.p, "p_holm": each.p_holm}

"""What `growth` gives: typed results, their tables and the report."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from agriseg.errors import InputError
from agriseg.jobs.outputs import require_own_result, source_id, whole
from agriseg.leaf.growth.curves import Curve, Point, Unit, area_of
from agriseg.leaf.growth.fits import Estimate
from agriseg.leaf.growth.plots import plot_comparison, plot_leaves, plot_plants
from agriseg.leaf.growth.treatments import Comparison
from agriseg.reports.page import write_page
from agriseg.reports.tables import write_csv

Row: TypeAlias = dict[str, object]

_RECORD, _REPORT = ".growth-source", "report.html"
_TABLES = ("plant_series", "leaf_series", "plant_fits", "leaf_fits", "treatments", "comparisons")
_MOST_PLANTS_PLOTTED = 48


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
        return self.output / _REPORT


def require_replaceable(output: Path, source: Path) -> None:
    if output.is_file():
        raise InputError(f"{output}: this is a file, but -o names a folder. Choose another -o.")
    record = output / _RECORD
    source_of_own, *own = record.read_text("ascii", "replace").split("\n") if record.exists() else [None]
    for name in (_REPORT, *(f"{table}.csv" for table in _TABLES)):
        if (output / name).exists():
            require_own_result(output / name, source_of_own if name in own else None, source)


def write_results(growth: Growth, source: Path) -> None:
    """The files go in one by one, because the folder may hold anything else."""
    rows = (
        [row for curve in growth.plants for row in _series_rows(curve)],
        [row for curve in growth.leaves for row in _series_rows(curve)],
        [_fit_row(curve, growth.unit) for curve in growth.plants],
        [_fit_row(curve, growth.unit) for curve in growth.leaves],
        list(_treatment_rows(growth.comparisons)),
        list(_comparison_rows(growth.comparisons)),
    )
    tables = {growth.output / f"{name}.csv": table for name, table in zip(_TABLES, rows, strict=True)}
    with ExitStack() as drafts:
        _write_report(drafts.enter_context(whole(growth.report)), growth)
        for path, table in tables.items():
            if table:
                write_csv(drafts.enter_context(whole(path)), list(table[0]), map(_rounded, table))
        record = [source_id(source), _REPORT, *(path.name for path, table in tables.items() if table)]
        drafts.enter_context(whole(growth.output / _RECORD)).write_text("\n".join(record), "ascii")
    for path in (path for path, table in tables.items() if not table):
        path.unlink(missing_ok=True)


def _rounded(row: Row) -> Row:
    return {name: float(f"{value:.7g}") if isinstance(value, float) else value for name, value in row.items()}


def _names(curve: Curve) -> Row:
    names: Row = {"plant": curve.plant, "camera": curve.camera, "treatment": curve.treatment}
    return names if curve.leaf is None else names | {"leaf": curve.leaf}


def _series_rows(curve: Curve) -> Iterator[Row]:
    previous = None
    for point in curve.points:
        first = point.leaves[0]
        own: Row = {"leaf_in_photo": first.number} if curve.leaf else {"leaf_count": len(point.leaves)}
        yield (
            _names(curve)
            | {"day": point.day, "photo": first.photo}
            | own
            | {
                "area_cm2": area_of(point.leaves, "cm2"),
                "area_px": area_of(point.leaves, "px"),
                "rgr_per_day": _rate_between(previous, point),
                "left_out": point.left_out,
            }
        )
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
            names: Row = {
                "trait": comparison.trait,
                "treatment": group.treatment,
                "plants": len(group.values),
            }
            yield names | _with_interval("mean", group.mean) | {"meaning": comparison.title}


def _comparison_rows(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        for each in comparison.differences:
            names: Row = {"trait": comparison.trait, "treatment": each.treatment, "baseline": each.baseline}
            yield names | _with_interval("difference", each.estimate) | {"p": each.p, "p_holm": each.p_holm}


def _write_report(path: Path, growth: Growth) -> None:
    unit = "cm²" if growth.unit == "cm2" else "px"
    leaves: dict[tuple[str, ...], list[Curve]] = {}
    for leaf in growth.leaves:
        leaves.setdefault((leaf.plant, leaf.camera, leaf.treatment), []).append(leaf)
    shown = [(plant, leaves[plant.plant, plant.camera, plant.treatment]) for plant in growth.plants]
    write_page(
        path,
        "growth.html",
        growth=growth,
        unit=unit,
        plant_count=len({(plant.plant, plant.treatment) for plant in growth.plants}),
        days=sorted({point.day for plant in growth.plants for point in plant.points}),
        overview=plot_plants(growth.plants, unit),
        comparisons=[(comparison, plot_comparison(comparison)) for comparison in growth.comparisons],
        details=[(plant, own, plot_leaves(own, unit)) for plant, own in shown[:_MOST_PLANTS_PLOTTED]],
    )

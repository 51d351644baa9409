"""From a table of leaves to each plant's photos in order of time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import combinations, groupby
from pathlib import Path, PureWindowsPath

from agriseg.datasets.layout import some_of
from agriseg.datasets.names import SUMMARY
from agriseg.errors import InputError
from agriseg.leaf.growth.photos import (
    SPELLINGS,
    Facts,
    facts_by_photo,
    facts_in_names,
    facts_in_rows,
    same,
    setting,
    treatments_by_plant,
)
from agriseg.leaf.growth.table import Table, read_table

_LEAF_SPELLINGS = SPELLINGS | {
    "leaf": ("leafid", "leafno", "leafnumber"),
    "area_cm2": ("leafareacm2", "areasqcm"),
    "area_px": ("areapixels",),
    "centre_x_px": (),
    "centre_y_px": (),
    "flags": (),
    "taken": (),
    "mask": (),
}


@dataclass(frozen=True)
class Sighting:
    """One leaf in one photo. `number` is its id there, and `identity` its name through time."""

    photo: str
    number: str
    identity: str
    area_cm2: float | None
    area_px: float | None
    centre_px: tuple[float, float] | None
    flags: tuple[str, ...]
    mask: Path | None


@dataclass(frozen=True)
class Frame:
    day: float
    leaves: tuple[Sighting, ...]


@dataclass(frozen=True)
class Series:
    """One plant as one camera sees it."""

    plant: str
    camera: str
    treatment: str
    frames: tuple[Frame, ...]


def read_series(path: Path, pattern: str | None, metadata: Path | None, plant: str | None) -> list[Series]:
    table = read_table(path, _LEAF_SPELLINGS, "the columns photo, leaf and area_cm2")
    rows = _sightings(table)
    in_rows = facts_in_rows(table)
    # Each row's sources, the most trusted first.
    photos = list(dict.fromkeys(leaf.photo for leaf in rows.values()))
    named = facts_in_names(photos, pattern)
    listed = metadata and read_table(metadata, SPELLINGS, "photo, plant and day, or plant and treatment")
    by_photo = facts_by_photo(listed, photos) if listed and "photo" in listed.columns else {}
    told = {
        row: [Facts(plant or ""), by_photo.get(leaf.photo, Facts()), in_rows[row], named[leaf.photo]]
        for row, leaf in rows.items()
    }
    days = _days(table, told)
    facts = {row: _merged(table, row, sources) for row, sources in told.items()}
    if listed and not by_photo:
        treatments = treatments_by_plant(listed, [each.plant for each in facts.values()])
        facts = {row: replace(each, treatment=treatments[each.plant]) for row, each in facts.items()}
    series = _grouped(table, rows, facts, days)
    _require_one_treatment(metadata or path, series)
    if not pattern and not any(each.plant for sources in told.values() for each in sources[:-1]):
        for each in series:
            _require_one_setting(each)
    return series


def _sightings(table: Table) -> dict[int, Sighting]:
    """The leaves by their row. Totals and notes among them are passed over."""
    if "leaf" not in table.columns or not {"area_cm2", "area_px"} & table.columns.keys():
        raise InputError(f"{table.path}: it needs a column leaf, and one called area_cm2 or area_px.")
    cm2, px = table.numbers("area_cm2"), table.numbers("area_px", whole=True)
    xs, ys = table.numbers("centre_x_px"), table.numbers("centre_y_px")
    photos, plants, flags, masks = map(table.texts, ("photo", "plant", "flags", "mask"))
    found = {}
    for row, number in enumerate(map(same, table.texts("leaf"))):
        name = photos[row] or plants[row]
        is_summary = SUMMARY.fullmatch(name) or SUMMARY.fullmatch(number)
        if is_summary or not (number or (name and (cm2[row] or px[row]))):
            continue
        if not number:
            raise table.error(row, "it has an area but no leaf. Number the leaf, or delete the row.")
        if min(cm2[row] or 0, px[row] or 0) < 0:
            raise table.error(row, "an area cannot be negative. Correct it, or leave the cell empty.")
        x, y = xs[row], ys[row]
        found[row] = Sighting(
            photos[row],
            number,
            number,
            cm2[row],
            px[row],
            None if x is None or y is None else (x, y),
            tuple(re.findall(r"\w+", flags[row].casefold())),
            table.path.parent / PureWindowsPath(masks[row]).as_posix() if masks[row] else None,
        )
    if not found:
        raise InputError(f"{table.path}: it lists no leaves. Measure photos that show some.")
    return found


def _days(table: Table, told: Mapping[int, Sequence[Facts]]) -> dict[int, float]:
    """Times come from one source. A table that gives some of them was meant to give them all."""
    *tables, names = zip(*([facts.moment for facts in sources] for sources in told.values()), strict=True)
    moments = next((each for each in tables if any(moment is not None for moment in each)), names)
    if moments is names and None in names:
        taken = table.moments("taken")
        moments = min(names, tuple(taken[row] for row in told), key=lambda each: each.count(None))
    if None not in moments:
        return _as_days(table, dict(zip(told, moments, strict=True)))
    row = list(told)[moments.index(None)]
    raise table.error(
        row,
        f"nothing says when {table.texts('photo')[row] or 'this leaf'} was taken. Pass a --pattern such as "
        "{plant}_day{day}, or a --metadata table with photo and date (or day) columns.",
    )


def _as_days(table: Table, moments: Mapping[int, datetime | float | None]) -> dict[int, float]:
    dates = {row: moment for row, moment in moments.items() if isinstance(moment, datetime)}
    if not dates:
        return {row: moment for row, moment in moments.items() if isinstance(moment, float)}
    if len(dates) < len(moments):
        raise table.error(min(dates), "its time is a date, but others are day numbers. Use one kind for all.")
    start = min(dates.values())
    return {row: (date - start) / timedelta(days=1) for row, date in dates.items()}


def _merged(table: Table, row: int, sources: Sequence[Facts]) -> Facts:
    def first(values: Iterable[str]) -> str:
        return next(filter(None, values), "")

    if not (plant := first(each.plant for each in sources)):
        raise table.error(
            row,
            f"nothing says which plant {table.texts('photo')[row] or 'this'} shows. Pass a --pattern such as "
            "{plant}_day{day}, --metadata with photo and plant columns, or --plant NAME for one plant.",
        )
    return Facts(plant, first(each.camera for each in sources), first(each.treatment for each in sources))


def _grouped(
    table: Table, rows: Mapping[int, Sighting], facts: Mapping[int, Facts], days: Mapping[int, float]
) -> list[Series]:
    """Plants are told apart within their treatment, where every treatment has its own plant 1."""
    spelled: dict[tuple[str, str], str] = {}
    leaves: dict[tuple[str, ...], dict[float, dict[str, Sighting]]] = defaultdict(lambda: defaultdict(dict))
    treatments: dict[str, set[str]] = defaultdict(set)
    for each in facts.values():
        treatments[same(each.plant)] |= {each.treatment} - {""}
    for row, leaf in rows.items():
        each, known = facts[row], treatments[same(facts[row].plant)]
        treatment = each.treatment or (min(known) if len(set(map(same, known))) == 1 else "")
        names = {"plant": each.plant, "camera": each.camera, "treatment": treatment}
        key = tuple(spelled.setdefault((kind, same(name)), name) for kind, name in names.items())
        earlier = leaves[key][days[row]].setdefault(leaf.number, leaf)
        if earlier is not leaf:
            raise table.error(
                row,
                f"leaf {leaf.number} of {each.plant} is listed twice for day {days[row]:g} ({earlier.photo}, "
                f"{leaf.photo}). Keep one, or tell them apart by hour, camera or plant.",
            )
    return [
        Series(
            plant, camera, treatment, tuple(Frame(day, tuple(by_day[day].values())) for day in sorted(by_day))
        )
        for (plant, camera, treatment), by_day in sorted(leaves.items(), key=lambda item: natural(*item[0]))
    ]


def _require_one_treatment(path: Path, series: Sequence[Series]) -> None:
    """One name under two treatments is two plants if both span the same days, or else a slip."""
    for _, namesakes in groupby(series, lambda each: (each.plant, each.camera)):
        for one, other in combinations(namesakes, 2):
            first, last = (
                max(s.frames[0].day for s in (one, other)),
                min(s.frames[-1].day for s in (one, other)),
            )
            is_one_round = len(one.frames) == len(other.frames) == 1 and first == last
            if first >= last and not is_one_round:
                raise InputError(
                    f"{path}: the plant {one.plant} is under both '{one.treatment}' and '{other.treatment}'. "
                    "Correct its treatment, or give each plant its own name."
                )


def _require_one_setting(series: Series) -> None:
    """`dry/plant1` and `wet/plant1` are two plants if their photos take turns, unlike `week1/`, `week2/`."""
    photos = [frame.leaves[0].photo for frame in series.frames]
    turns = [(place, next(run)) for place, run in groupby(photos, setting)]
    counts = Counter(place for place, _ in turns)
    returning = {place: photo for place, photo in turns if counts[place] > 1}
    if len(returning) > 1:
        raise InputError(
            f"{some_of(returning.values())}: all say {series.plant}, but may show two plants or views. "
            "Pass a --pattern that says so, such as {treatment}/{plant}_*."
        )


def natural(*names: str) -> list[list[str | Decimal]]:
    """A sort key that puts leaf 2 before leaf 10."""
    return [
        [Decimal(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)] for name in names
    ]

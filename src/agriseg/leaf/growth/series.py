"""From a table of leaves to each plant's photos in order of time."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations, groupby
from pathlib import Path

from agriseg.datasets.layout import some_of
from agriseg.errors import InputError
from agriseg.leaf.growth.facts import SPELLINGS, Facts, Moment, canonical, facts_in_rows, natural
from agriseg.leaf.growth.metadata import facts_by_photo, treatments_by_plant
from agriseg.leaf.growth.names import facts_in_names, other_words
from agriseg.leaf.growth.sightings import LEAF_SPELLINGS, Sighting, sightings_in
from agriseg.leaf.growth.table import Table, read_table

_METADATA_COLUMNS = "photo, plant and day, or plant and treatment"
_ALLELES = re.compile(r"[a-z]|(?:([a-z])\W?\1\W?)+", re.IGNORECASE)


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


@dataclass(frozen=True)
class _Photo:
    """A photo's leaves by their row, and what the metadata, those rows and its own name say about it."""

    name: str
    leaves: Mapping[int, Sighting]
    in_metadata: Facts
    in_rows: Facts
    in_name: Facts

    @property
    def row(self) -> int:
        return min(self.leaves)


def read_series(path: Path, pattern: str | None, metadata: Path | None, plant: str | None) -> list[Series]:
    table = read_table(path, LEAF_SPELLINGS, "the columns photo, leaf and area_cm2")
    listed = read_table(metadata, SPELLINGS, _METADATA_COLUMNS) if metadata else None
    photos = _photos(table, pattern, listed)
    days = _days(table, photos)
    plants = [plant] * len(photos) if plant else _plants(table, photos)
    facts = list(map(_facts, photos, plants, strict=True))
    if listed and "photo" not in listed.columns:
        treatments = treatments_by_plant(listed, plants)
        facts = [each._replace(treatment=treatments[each.plant]) for each in facts]
    _require_distinct_treatments(metadata or path, facts)
    series = _grouped(table, photos, _series_names(facts), days)
    _require_one_treatment(metadata or path, series)
    if not (pattern or plant or any(photo.in_metadata.plant or photo.in_rows.plant for photo in photos)):
        for each in series:
            _require_one_plant(each)
    return series


def _photos(table: Table, pattern: str | None, metadata: Table | None) -> list[_Photo]:
    """Rows belong together if they agree in all that they say about their photo, which may have no name."""
    sightings, facts, taken = sightings_in(table), facts_in_rows(table), table.names("taken")
    rows: dict[tuple[str, Facts, str], dict[int, Sighting]] = defaultdict(dict)
    for row, leaf in sightings.items():
        rows[leaf.photo, facts[row], taken[row]][row] = leaf
    named = facts_in_names(dict.fromkeys(name for name, _, _ in rows), pattern)
    listed = facts_by_photo(metadata, named) if metadata and "photo" in metadata.columns else {}
    return [
        _Photo(name, leaves, listed.get(name, Facts()), in_rows, named[name])
        for (name, in_rows, _), leaves in rows.items()
    ]


def _days(table: Table, photos: Sequence[_Photo]) -> list[float]:
    """Dates become days since the earliest."""
    moments = _moments(table, photos)
    if None in moments:
        photo = photos[moments.index(None)]
        raise table.error(
            photo.row,
            f"nothing says when {photo.name or 'this leaf'} was taken. Pass a --pattern such as "
            "{plant}_day{day}, or a --metadata table with photo and date (or day) columns.",
        )
    dates = [moment for moment in moments if isinstance(moment, datetime)]
    if not dates:
        return [moment for moment in moments if isinstance(moment, float)]
    if len(dates) < len(moments):
        row = photos[moments.index(dates[0])].row
        raise table.error(row, "its time is a date, but others are day numbers. Use one kind for all.")
    start = min(dates)
    return [(date - start) / timedelta(days=1) for date in dates]


def _moments(table: Table, photos: Sequence[_Photo]) -> Sequence[Moment | None]:
    """Times come from one source. A table that gives some of them was meant to give them all."""
    in_metadata = [photo.in_metadata.moment for photo in photos]
    in_rows = [photo.in_rows.moment for photo in photos]
    for moments in (in_metadata, in_rows):
        if moments.count(None) < len(photos):
            return moments
    in_names = [photo.in_name.moment for photo in photos]
    if None not in in_names:
        return in_names
    taken = table.dates("taken")
    in_exif = [taken[photo.row] for photo in photos]
    return in_exif if in_exif.count(None) < in_names.count(None) else in_names


def _plants(table: Table, photos: Sequence[_Photo]) -> list[str]:
    """Names come from one source too, or a plant could go by two."""
    plants = [photo.in_metadata.plant for photo in photos]
    if not any(plants):
        plants = [photo.in_rows.plant for photo in photos]
    is_in_table = any(plants)
    if not is_in_table:
        plants = [photo.in_name.plant for photo in photos]
    if "" not in plants:
        return plants
    photo = photos[plants.index("")]
    fix = (
        "Fill it in where the other plants are named."
        if is_in_table
        else "Pass a --pattern such as {plant}_day{day}, --metadata with photo and plant columns, "
        "or --plant NAME for one plant."
    )
    raise table.error(photo.row, f"nothing says which plant {photo.name or 'this'} shows. {fix}")


def _facts(photo: _Photo, plant: str) -> Facts:
    listed, in_rows, named = photo.in_metadata, photo.in_rows, photo.in_name
    camera = listed.camera or in_rows.camera or named.camera
    return Facts(plant, camera, listed.treatment or in_rows.treatment or named.treatment)


def _series_names(facts: Sequence[Facts]) -> list[Facts]:
    """Each name as it is first spelled. A plant's only treatment also holds where it is left out."""
    spellings: dict[tuple[str, str], str] = {}

    def spelled(kind: str, name: str) -> str:
        return spellings.setdefault((kind, canonical(name)), name)

    treatments = defaultdict(set)
    for each in facts:
        if each.treatment:
            treatments[canonical(each.plant)].add(spelled("treatment", each.treatment))
    names = []
    for plant, camera, treatment, _ in facts:
        known = treatments[canonical(plant)]
        filled = min(known) if len(known) == 1 else spelled("treatment", treatment)
        names.append(Facts(spelled("plant", plant), spelled("camera", camera), filled))
    return names


def _grouped(
    table: Table, photos: Sequence[_Photo], names: Sequence[Facts], days: Sequence[float]
) -> list[Series]:
    """Plants are told apart within their treatment, where every treatment has its own plant 1."""
    leaves: dict[Facts, dict[float, dict[str, Sighting]]] = defaultdict(lambda: defaultdict(dict))
    for photo, name, day in zip(photos, names, days, strict=True):
        for row, leaf in photo.leaves.items():
            if (earlier := leaves[name][day].setdefault(leaf.number, leaf)) is not leaf:
                where = f" ({earlier.photo}, {leaf.photo})" if leaf.photo else ""
                raise table.error(
                    row,
                    f"leaf {leaf.number} of {name.plant} is listed twice for day {day:g}{where}. "
                    "Keep one, or tell them apart by hour, camera or plant.",
                )
    series = []
    for name, by_day in leaves.items():
        frames = tuple(Frame(day, tuple(by_day[day].values())) for day in sorted(by_day))
        series.append(Series(name.plant, name.camera, name.treatment, frames))
    return sorted(series, key=lambda each: [*map(natural, (each.plant, each.camera, each.treatment))])


def _require_distinct_treatments(path: Path, facts: Sequence[Facts]) -> None:
    """`Dry` and `dry` are one treatment, but the genotypes `AA`, `Aa` and `aa` are three."""
    spellings: dict[str, str] = {}
    for treatment in dict.fromkeys(each.treatment for each in facts):
        other = spellings.setdefault(treatment.casefold(), treatment)
        if other != treatment and not _is_one_word(other, treatment):
            raise InputError(
                f"{path}: the treatments '{other}' and '{treatment}' differ only in capitals. "
                "Spell them alike if they are one, or else rename one."
            )


def _is_one_word(one: str, other: str) -> bool:
    """Whether two spellings differ only as typing does. In alleles and genes (`phyB`), capitals matter."""
    if _ALLELES.fullmatch(one):
        return False
    return one[1:] == other[1:] or {one, other} <= {one.lower(), one.upper(), one.capitalize(), one.title()}


def _require_one_treatment(path: Path, series: Sequence[Series]) -> None:
    """One name under two treatments is two plants if both span the same days, or else a slip."""
    for _, namesakes in groupby(series, lambda each: (each.plant, each.camera)):
        for one, other in combinations(namesakes, 2):
            first = max(one.frames[0].day, other.frames[0].day)
            last = min(one.frames[-1].day, other.frames[-1].day)
            is_one_round = len(one.frames) == len(other.frames) == 1 and first == last
            if first >= last and not is_one_round:
                raise InputError(
                    f"{path}: the plant {one.plant} is under both '{one.treatment}' and '{other.treatment}'. "
                    "Correct its treatment, or give each plant its own name."
                )


def _require_one_plant(series: Series) -> None:
    """`dry/plant1` and `wet/plant1` are two plants if their photos take turns, unlike `week1/`, `week2/`."""
    photos = [frame.leaves[0].photo for frame in series.frames]
    turns = [(words, next(run)) for words, run in groupby(photos, other_words)]
    counts = Counter(words for words, _ in turns)
    returning = {words: photo for words, photo in turns if counts[words] > 1}
    if len(returning) > 1:
        raise InputError(
            f"{some_of(returning.values())}: all say {series.plant}, but may show two plants or views. "
            "Pass a --pattern that says so, such as {treatment}/{plant}_*."
        )

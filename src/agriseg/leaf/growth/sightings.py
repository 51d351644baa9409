"""The rows of a table of leaves."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agriseg.datasets.names import SUMMARY
from agriseg.errors import InputError
from agriseg.leaf.growth.facts import SPELLINGS, canonical
from agriseg.leaf.growth.names import with_slashes
from agriseg.leaf.growth.table import Table

LEAF_SPELLINGS = SPELLINGS | {
    "leaf": ("leafid", "leafno", "leafnumber"),
    "area_cm2": ("leafareacm2", "areasqcm"),
    "area_px": ("areapixels",),
    "centre_x_px": (),
    "centre_y_px": (),
    "flags": (),
    "taken": (),
    "mask": (),
}


class Sighting(NamedTuple):
    """One leaf in one photo. `number` is its id there, and `identity` its name through time."""

    photo: str
    number: str
    identity: str
    area_cm2: float | None
    area_px: float | None
    centre_px: tuple[float, float] | None
    flags: tuple[str, ...]
    mask: Path | None


def sightings_in(table: Table) -> dict[int, Sighting]:
    """The leaves by their row. Totals and notes among them are passed over."""
    if "leaf" not in table.columns or not {"area_cm2", "area_px"} & table.columns.keys():
        raise InputError(f"{table.path}: it needs a column leaf, and one called area_cm2 or area_px.")
    found = {}
    for row, (leaf, plant) in enumerate(zip(_all_rows(table), table.texts("plant"), strict=True)):
        name, areas = leaf.photo or plant, (leaf.area_cm2 or 0, leaf.area_px or 0)
        is_total = SUMMARY.fullmatch(name) or SUMMARY.fullmatch(leaf.number)
        is_note = not leaf.number and not (name and any(areas))
        if is_total or is_note:
            continue
        if not leaf.number:
            raise table.error(row, "it has an area but no leaf. Number the leaf, or delete the row.")
        if min(areas) < 0:
            raise table.error(row, "an area cannot be negative. Correct it, or leave the cell empty.")
        found[row] = leaf
    if not found:
        raise InputError(f"{table.path}: it lists no leaves. Measure photos that show some.")
    return found


def _all_rows(table: Table) -> list[Sighting]:
    @cache
    def flags_in(cell: str) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", cell.casefold()))

    @cache
    def mask_at(cell: str) -> Path | None:
        return table.path.parent / with_slashes(cell) if cell else None

    numbers = list(map(canonical, table.texts("leaf")))
    cm2, px = table.numbers("area_cm2"), table.numbers("area_px", usually_whole=True)
    places = zip(table.numbers("centre_x_px"), table.numbers("centre_y_px"), strict=True)
    centres = (None if x is None or y is None else (x, y) for x, y in places)
    flags, masks = map(flags_in, table.texts("flags")), map(mask_at, table.texts("mask"))
    photos = table.texts("photo")
    return list(map(Sighting, photos, numbers, numbers, cm2, px, centres, flags, masks, strict=True))

"""Several flights over the same plots, as one plot × date table."""

import csv
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agriseg.errors import InputError
from agriseg.field.summary import ZONES_FILE, FieldMap
from agriseg.reports.tables import write_csv

FLIGHTS_FILE = "zones_by_date.csv"


def require_own_table(path: Path, names: Collection[str]) -> None:
    """Refuse to replace a table that holds any flight but these."""
    if path.is_file() and _flights_in(path) - _as_written(names):
        raise InputError(f"{path}: it holds other flights. Map them all together, or choose another -o.")


def remove_outdated_tables(result: Path) -> None:
    """Remove any table with rows from the map in the folder `result`, which is about to be replaced.

    Mending the rows would not do: the new map may be of other plots, or by another model.
    """
    result = result.absolute()
    for folder in result.parents:
        table, name = folder / FLIGHTS_FILE, result.relative_to(folder).as_posix()
        with suppress(FileNotFoundError):  # Another flight's worker may have been quicker.
            if table.is_file() and _flights_in(table) & _as_written([name]):
                table.unlink()


def _flights_in(table: Path) -> set[str | None]:
    with table.open(newline="", encoding="utf-8", errors="replace") as file:
        return {row.get("flight") for row in _rows(file)}


def _as_written(names: Collection[str]) -> set[str]:
    """`write_csv` escapes a name that looks like a formula."""
    return {*names, *(f"'{name}" for name in names)}


def _rows(lines: Iterable[str]) -> Iterator[dict[str, str]]:
    csv.field_size_limit(2**31 - 1)  # An attribute may be a long text.
    return csv.DictReader(lines)


def write_zones_by_date(path: Path, flights: Mapping[str, FieldMap]) -> None:
    """Write one row per plot and flight, by plot and then by date. Undated flights follow, as they came.

    The rows come from each result's zones.csv, so it does not matter when or where that was made.
    """
    from agriseg.field.zones import NUMBER, keep_apart  # Slow to import.

    tables = {name: _read_zones(flight.folder / ZONES_FILE) for name, flight in flights.items()}
    ours = ["flight", "date", "date_source"]
    renamed = keep_apart(dict.fromkeys(column for table in tables.values() for column in table[0]), ours)
    rows = [
        {renamed[column]: value for column, value in row.items()}
        | {"flight": name, "date": flight.date, "date_source": flight.date_source}
        for name, flight in flights.items()
        for row in tables[name]
    ]
    rows.sort(key=lambda row: (int(str(row[NUMBER])), row["date"] is None, row["date"] or ""))
    write_csv(path, [NUMBER, *ours, *(column for column in renamed.values() if column != NUMBER)], rows)


def _read_zones(path: Path) -> list[dict[str, object]]:
    """Cells that `write_csv` will write unchanged. It escapes text with a leading minus, but not numbers."""
    with path.open(newline="", encoding="utf-8") as file:
        return [
            {column: json.loads(cell) if cell.startswith("-") else cell for column, cell in row.items()}
            for row in _rows(file)
        ]

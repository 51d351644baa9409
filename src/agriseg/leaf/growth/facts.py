"""Which plant a photo shows and when, as a table's columns say it."""

import re
import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from agriseg.errors import InputError
from agriseg.leaf.growth.table import Table

type Moment = datetime | float
"""A date, or a number of days."""

SPELLINGS = {
    "photo": ("file", "filename", "image", "imagename", "photoname", "picture"),
    "plant": ("plantid", "plantno", "plantnumber", "plantname", "pot", "potid"),
    "camera": ("cam", "view"),
    "treatment": ("condition", "group"),
    "day": ("days", "das", "dap", "dat", "daysaftersowing", "timedays", "timed"),
    "hour": ("hours", "timeh", "timehours"),
    "date": ("datetime", "timestamp"),
    "time": (),
    "month": (),
}
"""Each column's other titles, in lower case and without spaces or punctuation."""


class Facts(NamedTuple):
    """What one source says about a photo. What it does not say is empty."""

    plant: str = ""
    camera: str = ""
    treatment: str = ""
    moment: Moment | None = None


def facts_in_rows(table: Table) -> list[Facts]:
    names = (table.names(column) for column in ("plant", "camera", "treatment"))
    return list(map(Facts, *names, _moments(table), strict=True))


def _moments(table: Table) -> list[Moment | None]:
    days, hours, dates = table.numbers("day"), table.hours("hour"), table.dates("date")
    if "month" in table.columns and "day" in table.columns:
        if not any(dates):
            raise InputError(
                f"{table.path}: its dates are split into month and day. Join them in a column date."
            )
        days = [None] * len(days)
    # A column called time holds times of day, or else whole dates.
    times = set(table.texts("time")) - {""}
    if times and all(re.match(r"\d\d?:", cell) for cell in times):
        dated = zip(table.hours("time"), days, dates, strict=True)
        hours = [None if day is None and date is None else hour for hour, day, date in dated]
    elif not any(dates) and all(value is None for value in days + hours):
        dates = table.dates("time")
    return list(map(moment_of, days, hours, dates, strict=True))


def moment_of(day: float | None, hours: float | None, date: datetime | None) -> Moment | None:
    """A count of days beats a date: plants sown on different dates are compared by age."""
    if day is not None:
        return day + (hours or 0) / 24
    if date is not None:
        return date if date.hour or date.minute else date + timedelta(hours=hours or 0)
    return None if hours is None else hours / 24


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """A form of a name that survives spreadsheets, which drop leading zeros and add `.0`."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
    whole = re.sub(r"^(\d+)[.,]0+$", r"\1", plain)
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", whole)


def natural(name: str) -> list[str | Decimal]:
    """A sort key that puts leaf 2 before leaf 10."""
    return [Decimal(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]

"""Numbers, dates and times as people type them. A ValueError's text follows the cell's in a message."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from agriseg.errors import MALFORMED

_GROUPING = re.compile(r"[\s'\u2019]")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_FRACTION = re.compile(r"(?:\d{1,3}(?:[.,\s'\u2019]\d{3})+|\d+)([.,])\d+")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
_LARGEST_NUMBER = 1e30
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}(?!\d)")
_SPREADSHEET_DATE = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt about."""
    fractions = filter(None, map(_FRACTION.fullmatch, cells))
    return {fraction[1] for fraction in fractions if not _THOUSANDS_OR_DECIMALS.fullmatch(fraction[0])}


def parse_number(cell: str, usual_mark: str | None) -> float:
    """`usual_mark` settles a number such as 1,234. It is "" for whole numbers, and None if unknown."""
    digits = _GROUPING.sub("", unicodedata.normalize("NFKC", cell))
    last_mark = "," if digits.rfind(",") > digits.rfind(".") else "."
    mark = usual_mark if _THOUSANDS_OR_DECIMALS.fullmatch(digits) else last_mark
    if mark is None:
        raise ValueError("could have a decimal mark or thousands. Write it as 1234 or 1.2340")
    for separator in ".,":
        digits = digits.replace(separator, "." if separator == mark else "")
    if not _NUMBER.fullmatch(digits):
        raise ValueError("is not a number. Write the number alone, or leave the cell empty")
    if (value := float(digits)) and not 1 / _LARGEST_NUMBER < abs(value) < _LARGEST_NUMBER:
        raise ValueError("is too large or too small to be a measurement. Correct it")
    return value


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2025 begin with the day, if these cells settle it."""
    dates = list(filter(None, map(_NUMERIC_DATE.match, cells)))
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    return None if day_first == month_first else day_first


def parse_date(cell: str, day_first: bool | None = None) -> datetime:
    """A date, with or without a time. One with a time zone is given in UTC."""
    if _SPREADSHEET_DATE.fullmatch(cell):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    numeric = _NUMERIC_DATE.match(cell)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise ValueError("could have the day or the month first. Format the dates as 2025-04-30")
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", cell)  # As EXIF writes it.
    with suppress(*MALFORMED):
        # dateutil fills in what is missing, so only a full date reads the same under two defaults.
        one, other = (
            parser.parse(text, default=default, dayfirst=bool(numeric and day_first))
            for default in (datetime(2001, 1, 1), datetime(2002, 2, 2))
        )
        if one == other:
            date: datetime = one
            return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    raise ValueError("is not a full date. Write it as 2025-04-30 or 2025-04-30 14:00")


def parse_hour_of_day(cell: str) -> float:
    try:
        time: datetime = parser.parse(cell)
    except MALFORMED:
        raise ValueError("is not a time of day. Write it as 14:30") from None
    return time.hour + time.minute / 60 + time.second / 3600

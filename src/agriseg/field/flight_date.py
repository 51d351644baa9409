"""The day of a flight, from its raster's name or tags."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(?:19[7-9]|20\d)\d)"
_MONTH_NAME = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_GAP = r"[-_./: ]"
_SPELLINGS = (
    rf"{_YEAR}{_GAP}(?P<month>\d\d?){_GAP}(?P<day>\d\d?)",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\d{{4}}|\d{{6}})?",
    rf"(?P<day>\d\d?){_GAP}(?P<month>\d\d?){_GAP}{_YEAR}",
    rf"(?P<month>\d\d?){_GAP}(?P<day>\d\d?){_GAP}{_YEAR}",
    rf"(?P<day>\d\d?){_GAP}?{_MONTH_NAME}{_GAP}?{_YEAR}",
    rf"(?<![a-z]){_MONTH_NAME}{_GAP}?(?P<day>\d\d?),?{_GAP}{_YEAR}",
)
_ACQUISITION_TAG = re.compile(
    r"(acquisition|capture|flight|sensing)_?(date|time)|datetimeoriginal|^date$", re.I
)


def flight_date(name: str, tags: Mapping[str, str]) -> tuple[date, str] | None:
    """The day of a flight and where it was found. A text that can be read as two days gives none."""
    acquired = " | ".join(value for tag, value in tags.items() if _ACQUISITION_TAG.search(tag))
    # Most programs put the time of saving in the TIFF tag, so a date in the name overrules it.
    places = (
        (acquired, "acquisition tag"),
        *((part, "name") for part in reversed(name.split("/"))),
        (name, "name"),
        (tags.get("TIFFTAG_DATETIME", ""), "TIFF date tag"),
    )
    for text, source in places:
        if days := set(_days_in(text)):
            return (days.pop(), source) if len(days) == 1 else None
    return None


def _days_in(text: str) -> Iterator[date]:
    for spelling in _SPELLINGS:
        for match in re.finditer(rf"(?<!\d){spelling}(?!\d)", text.lower()):
            month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"][:3]) + 1
            with suppress(ValueError):
                yield date(int(match["year"]), month, int(match["day"]))

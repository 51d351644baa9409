"""Which plant a photo shows and when: from a table, its file name or its EXIF time."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PureWindowsPath
from typing import TypeAlias

from agriseg.errors import InputError
from agriseg.leaf.growth.table import Table, parse_moment

Moment: TypeAlias = datetime | float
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
_NUMBER = r"\d+(?:\.\d+)?"
_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_TIME = r"[0-2]\d[-_.:h]?[0-5]\d(?:[-_.:m]?[0-5]\d)?"
_FIELDS = {"day": _NUMBER, "hour": _NUMBER, "minute": r"\d+", "date": _DATE, "time": _TIME}
_USUAL_NAMES = (
    r"(?<![a-z])(?P<plant>(?:tray[-_ ]?\d+[-_ /])?(?:plant|pot)[-_ ]?\d+[a-z]?)(?![a-z])",
    r"(?<![a-z])cam(?:era)?[-_ ]?(?P<camera>\d+)",
    rf"(?<![a-z])(?:day|das)[-_ ]?(?P<day>{_NUMBER})",
    rf"(?<![a-z])(?:h|hour)(?P<hour>{_NUMBER})",
    rf"(?<!\d)(?P<date>{_DATE})(?:[-_ t](?P<time>{_TIME}))?(?!\d)",
)


@dataclass(frozen=True)
class Facts:
    """What one source says about a photo. What it does not say is empty."""

    plant: str = ""
    camera: str = ""
    treatment: str = ""
    moment: Moment | None = None


def same(name: str) -> str:
    """A form of a name that survives spreadsheets, which drop leading zeros and add `.0`."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", re.sub(r"^(\d+)[.,]0+$", r"\1", plain))


def facts_in_rows(table: Table) -> list[Facts]:
    days, hours, dates = table.numbers("day"), table.clock_hours("hour"), table.moments("date")
    if "month" in table.columns and "day" in table.columns:
        if not any(dates):
            raise InputError(
                f"{table.path}: its dates are split into month and day. Join them in a column date."
            )
        days = [None] * len(days)
    times = table.texts("time")
    if any(times) and all(re.match(r"\d\d?:|$", cell) for cell in times):
        # A time of day alone does not say which day.
        dated = zip(table.clock_hours("time"), days, dates, strict=True)
        hours = [None if day is None and date is None else hour for hour, day, date in dated]
    elif not any(dates) and all(value is None for value in days + hours):
        dates = table.moments("time")
    names = (table.names(column) for column in ("plant", "camera", "treatment"))
    return [Facts(*row) for row in zip(*names, map(_moment, days, hours, dates), strict=True)]


def _moment(day: float | None, hours: float | None, date: datetime | None) -> Moment | None:
    """A count of days beats a date: plants sown on different dates are compared by age."""
    if day is not None:
        return day + (hours or 0) / 24
    if date is not None:
        return date if date.hour or date.minute else date + timedelta(hours=hours or 0)
    return None if hours is None else hours / 24


def facts_in_names(photos: Sequence[str], pattern: str | None) -> dict[str, Facts]:
    """Without a pattern, the usual words are looked for: plant3, cam1, day12, h08, 2025-04-30."""
    expressions = [_compile(pattern)] if pattern else [re.compile(usual, re.I) for usual in _USUAL_NAMES]
    facts = {}
    for photo in photos:
        path = PureWindowsPath(photo)
        name = re.sub(r"\.[A-Za-z]\w{1,3}$", "", path.as_posix())
        found = [match for expression in expressions if (match := expression.search(name))]
        if pattern and not found:
            raise InputError(
                f"{photo}: its name does not fit --pattern {pattern}. Use * for parts that vary."
            )
        facts[photo] = _from_fields({k: v for match in found for k, v in match.groupdict().items() if v})
    return facts


def setting(photo: str) -> str:
    """What a photo's path says beside the usual words: its folders, and the words of its name."""
    folder, _, name = re.sub(
        "|".join(_USUAL_NAMES), "", PureWindowsPath(photo).as_posix(), flags=re.I
    ).rpartition("/")
    return f"{folder}/{''.join(filter(str.isalpha, name.rpartition('.')[0]))}".casefold()


def _compile(pattern: str) -> re.Pattern[str]:
    """The pattern describes the end of a photo's path. Fields that agriseg does not know match anything."""
    pattern = re.sub(r"\.(jpe?g|png|tiff?|heic|webp|bmp)$", "", pattern.replace("\\", "/"), flags=re.I)
    parts: list[str] = []
    for field, star, text in re.findall(r"\{(\w+)\}|(\*)|(.)", pattern.lower()):
        if field == "month":
            raise InputError(f"--pattern {pattern}: {{day}} counts days. Write the whole date as {{date}}.")
        is_known = field in (*_FIELDS, "plant", "camera", "treatment")
        if is_known and not any(f"<{field}>" in part for part in parts):
            parts.append(f"(?P<{field}>{_FIELDS.get(field, '[^/]+?')})")
        else:
            parts.append("[^/]*?" if field or star else re.escape(text))
    expression = re.compile(f"(?:^|/){''.join(parts)}$", re.I)
    if not expression.groups:
        raise InputError(f"--pattern {pattern}: it names no field. Write one such as {{plant}}_day{{day}}.")
    return expression


def _from_fields(fields: Mapping[str, str]) -> Facts:
    hours = float(fields["hour"]) + float(fields.get("minute", 0)) / 60 if "hour" in fields else None
    try:
        date = parse_moment(re.sub(r"\D", "", fields["date"])) if "date" in fields else None
    except ValueError:
        date = None
    # A time of day alone does not say which day.
    if (date or "day" in fields) and (clock := re.findall(r"\d\d", fields.get("time", ""))):
        hours = sum(int(part) / 60**place for place, part in enumerate(clock))
    moment = _moment(float(fields["day"]) if "day" in fields else None, hours, date)
    return Facts(fields.get("plant", ""), fields.get("camera", ""), fields.get("treatment", ""), moment)


def facts_by_photo(metadata: Table, photos: Sequence[str]) -> dict[str, Facts]:
    """A table may name a photo by its path, its file name or its stem."""
    rows = _unique(metadata, "photo", [PureWindowsPath(name).as_posix() for name in metadata.texts("photo")])
    found = {}
    for photo in filter(None, photos):
        path = PureWindowsPath(photo)
        forms = (path.as_posix(), path.with_suffix("").as_posix(), path.name, path.stem)
        longer = (name for name in rows if name.endswith(f"/{same(path.as_posix())}"))
        if key := next((same(form) for form in forms if same(form) in rows), None) or next(longer, None):
            found[photo] = rows[key]
    if not any(photos):
        raise InputError(
            f"{metadata.path}: it lists photos, but the leaves name none. Delete its photo column."
        )
    if not found:
        raise InputError(
            f"{metadata.path}: it names none of the photos, such as {photos[0]}. Use their names."
        )
    return found


def treatments_by_plant(metadata: Table, plants: Sequence[str]) -> dict[str, str]:
    """`3` in a table stands for `plant03` in a file name."""
    if "plant" not in metadata.columns or "treatment" not in metadata.columns:
        raise InputError(f"{metadata.path}: it needs a photo column, or else plant and treatment columns.")
    rows = _unique(metadata, "plant", metadata.names("plant"), only_treatment=True)
    found = {}
    for plant in plants:
        row = rows.get(same(plant)) or rows.get(re.sub(r"^(plant|pot)[-_ ]?", "", same(plant)))
        if row is None:
            raise InputError(f"{metadata.path}: the plant {plant} is not in it. Add a row for it.")
        found[plant] = row.treatment
    return found


def _unique(
    table: Table, column: str, names: Sequence[str], only_treatment: bool = False
) -> dict[str, Facts]:
    facts = [Facts(treatment=t) for t in table.names("treatment")] if only_treatment else facts_in_rows(table)
    rows: dict[str, Facts] = {}
    for row, (name, said) in enumerate(zip(names, facts, strict=True)):
        if table.names(column)[row] and rows.setdefault(same(name), said) != said:
            raise table.error(row, f"the {column} {name} is listed twice, differently. Keep one row.")
    return rows

"""Which plant a photo shows and when, as its path says it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import PureWindowsPath

from agriseg.errors import InputError
from agriseg.leaf.growth.facts import Facts, moment_of

_NUMBER = r"\d+(?:\.\d+)?"
_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_TIME = r"[0-2]\d[-_.:h]?[0-5]\d(?:[-_.:m]?[0-5]\d)?"
_TEXT = r"[^/]+?"
_FIELDS = {
    **{"plant": _TEXT, "camera": _TEXT, "treatment": _TEXT},
    **{"day": _NUMBER, "hour": _NUMBER, "minute": r"\d+", "date": _DATE, "time": _TIME},
}
_USUAL_WORDS = (
    r"(?<![a-z])(?P<plant>(?:tray[-_ ]?\d+[-_ /])?(?:plant|pot)[-_ ]?\d+[a-z]?)(?![a-z])",
    r"(?<![a-z])cam(?:era)?[-_ ]?(?P<camera>\d+)",
    rf"(?<![a-z])(?:day|das)[-_ ]?(?P<day>{_NUMBER})",
    rf"(?<![a-z])(?:h|hour)(?P<hour>{_NUMBER})",
    rf"(?<!\d)(?P<date>{_DATE})(?:[-_ t](?P<time>{_TIME}))?(?!\d)",
)


def with_slashes(photo: str) -> str:
    """The table may have been written on Windows."""
    return PureWindowsPath(photo).as_posix()


def without_ending(photo: str) -> str:
    return re.sub(r"\.[A-Za-z]\w{1,3}$", "", photo)


def facts_in_names(photos: Iterable[str], pattern: str | None) -> dict[str, Facts]:
    """Without a pattern, the usual words are looked for: plant3, cam1, day12, h08, 2025-04-30."""
    expressions = [_compile(pattern)] if pattern else [re.compile(word, re.I) for word in _USUAL_WORDS]
    facts = {}
    for photo in photos:
        name = without_ending(with_slashes(photo))
        matches = [match for expression in expressions if (match := expression.search(name))]
        if pattern and not matches:
            raise InputError(
                f"{photo}: its name does not fit --pattern {pattern}. Use * for parts that vary."
            )
        fields = {field: text for match in matches for field, text in match.groupdict().items() if text}
        facts[photo] = _from_fields(fields)
    return facts


def other_words(photo: str) -> str:
    """What a photo's path says beside the usual words: its folders, and the letters of its name."""
    rest = re.sub("|".join(_USUAL_WORDS), "", without_ending(with_slashes(photo)), flags=re.I)
    folder, _, name = rest.casefold().rpartition("/")
    return f"{folder}/{''.join(filter(str.isalpha, name))}"


def _compile(pattern: str) -> re.Pattern[str]:
    """The pattern describes the end of a photo's path. Fields that agriseg does not know match anything."""
    pattern = re.sub(r"\.(jpe?g|png|tiff?|heic|webp|bmp)$", "", pattern.replace("\\", "/"), flags=re.I)
    parts, unused = [], dict(_FIELDS)
    for field, star, text in re.findall(r"\{(\w+)\}|(\*)|(.)", pattern.lower()):
        if field == "month":
            raise InputError(f"--pattern {pattern}: {{day}} counts days. Write the whole date as {{date}}.")
        if field in unused:
            parts.append(f"(?P<{field}>{unused.pop(field)})")
        else:
            parts.append("[^/]*?" if field or star else re.escape(text))
    if unused == _FIELDS:
        raise InputError(f"--pattern {pattern}: it names no field. Write one such as {{plant}}_day{{day}}.")
    return re.compile(f"(?:^|/){''.join(parts)}$", re.I)


def _from_fields(fields: Mapping[str, str]) -> Facts:
    day = float(fields["day"]) if "day" in fields else None
    hours = float(fields["hour"]) + float(fields.get("minute", 0)) / 60 if "hour" in fields else None
    date = None
    if "date" in fields:
        with suppress(ValueError):  # A serial number can look like a date.
            date = datetime.fromisoformat(re.sub(r"\D", "", fields["date"]))
    # A time of day alone does not say which day.
    if "time" in fields and (date or day is not None):
        clock = re.findall(r"\d\d", fields["time"])
        hours = sum(int(part) / 60**place for place, part in enumerate(clock))
    plant, camera, treatment = (fields.get(name, "") for name in ("plant", "camera", "treatment"))
    return Facts(plant, camera, treatment, moment_of(day, hours, date))

"""CSV tables as spreadsheets save them: any delimiter, titles above the header, local numbers and dates."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, zip_longest
from pathlib import Path
from typing import TypeVar

from dateutil import parser

from agriseg.errors import MALFORMED, InputError

Value = TypeVar("Value")

_MISSING = {"", "NA", "N/A", "n/a", "#N/A"}
_NO_NUMBER = {"na", "n/a", "#n/a", "nan", "null", "-", "–", "—"}
"""As the name of a plant or a treatment, these are meant: sodium, a null mutant, the minus of + and -."""
_PLAIN_NUMBER = re.compile(r"(\d{1,3}([.,\s'\u2019]\d{3})+|\d+)[.,]\d+")
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}(?!\d)")
_MOST_TITLE_ROWS = 30
_LARGEST_NUMBER = 1e30
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


@dataclass(frozen=True)
class Table:
    """Cells by column, under the caller's names for them. A cell that is empty or says NA is ""."""

    path: Path
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    delimiter: str

    def names(self, column: str) -> Sequence[str]:
        return self.columns.get(column) or [""] * len(self.lines)

    def texts(self, column: str) -> Sequence[str]:
        return ["" if cell.casefold() in _NO_NUMBER else cell for cell in self.names(column)]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}: line {self.lines[row]}: {cause}")

    def numbers(self, column: str, whole: bool = False) -> list[float | None]:
        """`whole` numbers, such as counts of pixels, may be grouped in thousands in any way."""
        marks = self._decimal_marks([column]) or self._decimal_marks(self.columns)
        marks = marks or ({"."} if self.delimiter == "," else set())

        def number(cell: str) -> float:
            cell = re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", cell))
            mark = _decimal_mark(cell)
            if not mark and re.search("[.,]", cell):
                if not whole and len(marks) != 1:
                    raise ValueError("could have a decimal mark or thousands. Write it as 1234 or 1.2340")
                mark = "" if whole else next(iter(marks))
            digits = "".join("." if c == mark else "" if c in ".," else c for c in cell)
            if not re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", digits, re.I):
                raise ValueError("is not a number. Write the number alone, or leave the cell empty")
            if (value := float(digits)) and not 1 / _LARGEST_NUMBER < abs(value) < _LARGEST_NUMBER:
                raise ValueError("is too large or too small to be a measurement. Correct it")
            return value

        return self._parsed(column, number)

    def _decimal_marks(self, columns: Iterable[str]) -> set[str]:
        numbers = (cell for name in columns for cell in self.texts(name) if _PLAIN_NUMBER.fullmatch(cell))
        return {_decimal_mark(number) for number in numbers} - {""}

    def moments(self, column: str) -> list[datetime | None]:
        """Dates, with or without a time. Whether the day comes first is told from the whole column."""
        dates = [date for cell in self.texts(column) if (date := _NUMERIC_DATE.match(cell))]
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        month_first = any(int(date[3]) > 12 for date in dates)

        def moment(cell: str) -> datetime:
            date = _NUMERIC_DATE.match(cell)
            if date and day_first == month_first and int(date[1]) != int(date[3]):
                raise ValueError("could have the day or the month first. Format the dates as 2025-04-30")
            return parse_moment(cell, day_first=bool(date) and day_first)

        return self._parsed(column, moment)

    def clock_hours(self, column: str) -> list[float | None]:
        """Hours, written as a number or as a time of day."""
        if not any(":" in cell for cell in self.texts(column)):
            return self.numbers(column)
        return self._parsed(column, _hour_of_day)

    def _parsed(self, column: str, parse: Callable[[str], Value]) -> list[Value | None]:
        values: dict[str, Value | None] = {"": None}
        for row, cell in enumerate(self.texts(column)):
            try:
                if cell not in values:
                    values[cell] = parse(cell)
            except ValueError as error:
                raise self.error(row, f"the {column} '{cell}' {error}.") from error
        return [values[cell] for cell in self.texts(column)]


def _decimal_mark(number: str) -> str:
    """The decimal mark in a number, or "" if it has none or, as in 1,234, could be grouping thousands."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", number):
        return ""
    return next((character for character in reversed(number) if character in ".,"), "")


def parse_moment(text: str, day_first: bool = False) -> datetime:
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)  # As EXIF writes it.
    with suppress(*MALFORMED):
        one, other = (
            parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=day_first) for n in (1, 2)
        )
        if one == other:
            moment: datetime = one
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    raise ValueError("is not a full date. Write it as 2025-04-30 or 2025-04-30 14:00")


def _hour_of_day(text: str) -> float:
    try:
        time: datetime = parser.parse(text)
    except MALFORMED:
        raise ValueError("is not a time of day. Write it as 14:30") from None
    return time.hour + time.minute / 60 + time.second / 3600


def read_table(path: Path, spellings: Mapping[str, Sequence[str]], expected: str) -> Table:
    """Read the columns named in `spellings`. The header is the first row that has two of them."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    names = {spelling: name for name, others in spellings.items() for spelling in (_plain(name), *others)}
    for delimiter in ",;\t|":
        rows = _rows(path, text, delimiter)
        for _, cells in islice(rows, _MOST_TITLE_ROWS):
            header = [names.get(_plain(cell)) for cell in cells]
            if len(set(header) - {None}) >= 2:
                return _table(path, cells, header, rows, delimiter)
    raise InputError(f"{path}: no header row was found. It needs {expected}.")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield reader.line_num, [_cell(cell) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num} is not CSV ({error}). Save it again.") from error


def _cell(text: str) -> str:
    # An apostrophe or ="..." keeps a spreadsheet from reading text as a formula or a number.
    text = re.sub(r"""^'(?=[-=+@\d])|^="(.*)"$""", r"\1", text.strip())
    return unicodedata.normalize("NFC", text)


def _table(
    path: Path,
    titles: Sequence[str],
    header: Sequence[str | None],
    rows: Iterator[tuple[int, list[str]]],
    delimiter: str,
) -> Table:
    columns: dict[str, list[str]] = {name: [] for name in header if name}
    if twice := [
        title for title, name in zip(titles, header, strict=True) if name and header.count(name) > 1
    ]:
        raise InputError(f"{path}: the columns {' and '.join(twice)} say the same. Rename or delete one.")
    lines = []
    for line, cells in rows:
        if cells == titles or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}: line {line} has more cells than the header. Quote cells that hold '{delimiter}'."
            )
        lines.append(line)
        for name, cell in zip_longest(header, cells, fillvalue=""):
            if name:
                columns[name].append("" if cell in _MISSING else cell)
    return Table(path, columns, lines, delimiter)

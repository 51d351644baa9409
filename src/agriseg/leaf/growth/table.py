"""CSV tables as spreadsheets save them: any delimiter, titles above the header, local numbers and dates."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

from agriseg.errors import InputError
from agriseg.leaf.growth.cells import (
    decimal_marks,
    is_day_first,
    parse_date,
    parse_hour_of_day,
    parse_number,
)

type _Rows = Iterator[tuple[int, list[str]]]
"""Each row's line number and cells."""

_MISSING = {"", "NA", "N/A", "n/a", "#N/A"}
_NO_NUMBER = {"na", "n/a", "#n/a", "nan", "null", "-", "–", "—"}
"""As the name of a plant or a treatment, these are meant: sodium, a null mutant, the minus of + and -."""
_KEPT_AS_TEXT = re.compile(r"""^'(?=[-=+@\d])|^="(.*)"$""")
"""An apostrophe or ="..." keeps a spreadsheet from reading text as a formula or a number."""
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Table:
    """Cells by column, under the caller's names for them. A cell that is empty or says NA is ""."""

    path: Path
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    delimiter: str

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}: line {self.lines[row]}: {cause}")

    def names(self, column: str) -> Sequence[str]:
        """A column that the table lacks is empty."""
        return self.columns.get(column) or [""] * len(self.lines)

    def texts(self, column: str) -> Sequence[str]:
        """As `names`, but every word for "no number" is empty too."""
        return ["" if cell.casefold() in _NO_NUMBER else cell for cell in self.names(column)]

    def numbers(self, column: str, *, usually_whole: bool = False) -> list[float | None]:
        """Whether 1,234 is a fraction is told from its column or, failing that, from the whole table."""
        marks = decimal_marks(set(self.names(column)))
        if not marks and column in self.columns:
            marks = {""} if usually_whole else self._usual_marks
        return self._parsed(column, partial(parse_number, usual_mark=min(marks) if len(marks) == 1 else None))

    def dates(self, column: str) -> list[datetime | None]:
        return self._parsed(column, partial(parse_date, day_first=is_day_first(set(self.names(column)))))

    def hours(self, column: str) -> list[float | None]:
        """Hours, written as a number or as a time of day."""
        is_clock = any(":" in cell for cell in self.names(column))
        return self._parsed(column, parse_hour_of_day) if is_clock else self.numbers(column)

    @cached_property
    def _usual_marks(self) -> set[str]:
        marks = decimal_marks(set().union(*self.columns.values()))
        return marks or ({"."} if self.delimiter == "," else set())

    def _parsed[Value](self, column: str, parse: Callable[[str], Value]) -> list[Value | None]:
        cells, values = self.texts(column), {}
        for cell in filter(None, dict.fromkeys(cells)):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                raise self.error(cells.index(cell), f"the {column} '{cell}' {error}.") from error
        return list(map(values.get, cells))


def read_table(path: Path, spellings: Mapping[str, Sequence[str]], expected: str) -> Table:
    """Read the columns named in `spellings`. The header is the first row that has two of them."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    names = {spelling: name for name, others in spellings.items() for spelling in (_plain(name), *others)}
    for delimiter in ",;\t|":
        rows = _rows(path, lines, delimiter)
        for _, titles in islice(rows, _MOST_TITLE_ROWS):
            header = [names.get(_plain(title)) for title in titles]
            if len(set(header) - {None}) >= 2:
                return _table(path, titles, header, rows, delimiter)
    raise InputError(f"{path}: no header row was found. It needs {expected}.")


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold())


def _rows(path: Path, lines: Sequence[str], delimiter: str) -> _Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num} is not CSV ({error}). Save it again.") from error


def _table(path: Path, titles: list[str], header: list[str | None], rows: _Rows, delimiter: str) -> Table:
    twice = [title for title, name in zip(titles, header, strict=True) if name and header.count(name) > 1]
    if twice:
        raise InputError(f"{path}: the columns {' and '.join(twice)} say the same. Rename or delete one.")
    places = {name: place for place, name in enumerate(header) if name}
    columns: dict[str, list[str]] = {name: [] for name in places}
    lines, clean = [], cache(_clean)  # Most cells recur, and so are stored once.
    for line, cells in rows:
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if is_comment or cells == titles:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}: line {line} has more cells than the header. Quote cells that hold '{delimiter}'."
            )
        lines.append(line)
        cells.extend([""] * (len(header) - len(cells)))
        for name, place in places.items():
            columns[name].append(clean(cells[place]))
    return Table(path, columns, lines, delimiter)


def _clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", _KEPT_AS_TEXT.sub(r"\1", cell))
    return "" if text in _MISSING else text

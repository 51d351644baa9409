"""The output folder of `growth`. It may hold anything else, and only a run's own files are replaced."""

from itertools import chain
from pathlib import Path

from agriseg.errors import InputError
from agriseg.jobs.outputs import require_own_result, source_id, whole
from agriseg.leaf.growth.report import write_report
from agriseg.leaf.growth.results import REPORT, TABLES, Growth, Row
from agriseg.reports.tables import write_csv

_RECORD = ".growth-source"
"""The `source_id` of the table of leaves, then the name of each file that was made from it."""


def require_replaceable(output: Path, source: Path) -> None:
    if output.is_file():
        raise InputError(f"{output}: this is a file, but -o names a folder. Choose another -o.")
    record = output / _RECORD
    made_from, *made = (record.read_text("ascii", "replace") if record.exists() else "").split("\n")
    for name in (REPORT, *TABLES):
        if (output / name).exists():
            require_own_result(output / name, made_from if name in made else None, source)


def write_results(growth: Growth, source: Path) -> None:
    """A table without rows is not written."""
    with whole(growth.output, outdated=TABLES) as draft:
        draft.mkdir()
        write_report(draft / REPORT, growth)
        for name, rows_of in TABLES.items():
            rows = map(_rounded, rows_of(growth))
            if first := next(rows, None):
                write_csv(draft / name, list(first), chain([first], rows))
        record = [source_id(source), *sorted(file.name for file in draft.iterdir())]
        (draft / _RECORD).write_text("\n".join(record), "ascii")


def _rounded(row: Row) -> Row:
    return {name: float(f"{value:.7g}") if isinstance(value, float) else value for name, value in row.items()}

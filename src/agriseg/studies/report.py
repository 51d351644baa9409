"""Everything that is made from a study's stored results: CSV, Markdown, LaTeX, figures and the page."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA
from agriseg.jobs.outputs import whole
from agriseg.reports.overlay import overlay_uri
from agriseg.reports.page import data_uri, image_uri, write_page
from agriseg.reports.palette import class_colours
from agriseg.reports.tables import write_csv
from agriseg.studies.figures import write_figures
from agriseg.studies.gaps import Gap
from agriseg.studies.markup import as_latex, as_markdown
from agriseg.studies.results import Results
from agriseg.studies.stored import LATENCY, STUDY, Index, ScoredSet, example_file
from agriseg.studies.tables import Table

REPORT = "report.html"
_GAP_COLUMNS = [
    *("test", "metric", "network", "reference", "gap", "cohens_d"),
    *(f"{test}_{value}" for test in ("paired", "student", "welch") for value in ("t", "df", "p")),
    *("p_bonferroni", "bootstrap_low", "bootstrap_high", "verdict"),
]
_FILES = (
    *(REPORT, STUDY, LATENCY, "runs.csv", "summary.csv", "gaps.csv", "tables.md", "tables.tex"),
    *(f"{figure}.{kind}" for figure in ("seeds", "curves") for kind in ("svg", "pdf")),
)


def require_own_files(output: Path) -> None:
    """Names such as tables.tex are common, so they are replaced only where a study has written before."""
    with suppress(OSError), (output / "gaps.csv").open("rb") as file:
        if file.readline().strip() == ",".join(_GAP_COLUMNS).encode():
            return
    with suppress(OSError, InputError):
        Index.load(output / STUDY)
        return
    if taken := [name for name in _FILES if (output / name).exists()]:
        raise InputError(
            f"{output / taken[0]} exists and was not made by a study. Move it, or choose another -o."
        )


def write_report(output: Path, results: Results, gaps: Sequence[Gap], tables: Sequence[Table]) -> None:
    index = results.index
    with whole(output) as draft:
        draft.mkdir()
        runs = list(_run_rows(results))
        write_csv(draft / "runs.csv", list(dict.fromkeys(key for row in runs for key in row)), runs)
        write_csv(
            draft / "summary.csv", ["test", "network", "metric", "mean", "std", "seeds"], _means(results)
        )
        write_csv(draft / "gaps.csv", _GAP_COLUMNS, (_gap_row(gap, index.reference) for gap in gaps))
        for name, as_text in {"tables.md": as_markdown, "tables.tex": as_latex}.items():
            text = as_text(index.title, [index.split, *results.notes], tables)
            (draft / name).write_text(text, encoding="utf-8", errors="replace")
        write_figures(draft, results)
        write_page(
            draft / REPORT,
            "study.html",
            results=results,
            tables=tables,
            figures={path.stem: data_uri(path.read_bytes(), "image/svg+xml") for path in draft.glob("*.svg")},
            examples=[case for test in index.tests for case in _examples(results, test)],
            colours=class_colours(index.classes),
        )


def _run_rows(results: Results) -> Iterator[dict[str, object]]:
    for test in results.index.tests:
        for network in results.networks.values():
            for seed, run in network.runs.items():
                metrics = network.tests[test.name].metrics
                yield (
                    {"test": test.name, "network": network.name, "seed": seed}
                    | run.model_dump(include={"initial_weights", "parameters", "gmac", "seconds", "device"})
                    | {"latency_ms": network.latency_ms, "steps": run.settings["steps"]}
                    | {metric: values.get(seed) for metric, values in metrics.items()}
                )


def _means(results: Results) -> Iterator[dict[str, object]]:
    for test in results.index.tests:
        for network in results.networks.values():
            scored = network.tests[test.name]
            for metric in scored.metrics:
                if spread := scored.spread(metric):
                    names = {"test": test.name, "network": network.name, "metric": metric}
                    yield names | asdict(spread) | {"seeds": spread.count}


def _gap_row(gap: Gap, reference: str) -> dict[str, object]:
    row: dict[str, object] = asdict(gap) | {"reference": reference}
    row["bootstrap_low"], row["bootstrap_high"] = gap.bootstrap or (None, None)
    for name, test in gap.t_tests.items():
        if test:
            row |= {f"{name}_t": test.t, f"{name}_df": test.freedom, f"{name}_p": test.p}
    return row


def _examples(results: Results, test: ScoredSet) -> Iterator[dict[str, object]]:
    """Results that were passed on without their pictures still give tables."""
    classes = results.index.classes
    for number, name in enumerate(test.examples):
        picture, labels = (
            _read(example_file(results.folder, test, number, kind)) for kind in ("image", "labels")
        )
        if picture is None or labels is None:
            continue
        pictures = [("Image", image_uri(picture)), ("Labels", overlay_uri(picture, labels, classes))]
        for network in results.networks.values():
            seed, folder = next(iter(network.folders.items()))
            if (predicted := _read(example_file(folder, test, number, "predicted"))) is not None:
                shown = np.where(labels == NODATA, labels, predicted)
                pictures.append((f"{network.name}, seed {seed}", overlay_uri(picture, shown, classes)))
        yield {"test": test.name, "name": name, "pictures": pictures}


def _read(path: Path) -> NDArray[Any] | None:
    if not path.exists():
        return None
    with Image.open(path, formats=["PNG"]) as image:
        return np.array(image)

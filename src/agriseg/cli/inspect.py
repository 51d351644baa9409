"""`agriseg inspect`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from agriseg.cli import options
from agriseg.cli.console import exit_if_any_failed, progress_bars, split_names


def inspect(
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="A raster, a dataset, a model file or a bundled name.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="An HTML page of a dataset's labels on its images."
        ),
    ] = None,
    as_json: options.Json = False,
    classes: options.Classes = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    labels: options.Labels = None,
    instances: options.Instances = False,
    gsd: options.Gsd = None,
) -> None:
    """Show what agriseg sees in a raster, a dataset or a model, and what is wrong with it.

    Example: agriseg inspect my-labels/ --classes soil,crop,weed -o labels.html
    """
    from agriseg import inspection
    from agriseg.jobs.batch import Batch
    from agriseg.models.card import Card

    with progress_bars() as progress:
        found = inspection.inspect(
            path,
            output,
            classes=split_names(classes),
            bands=split_names(bands),
            sensor=sensor,
            labels=labels,
            instances=instances,
            gsd_m=options.metres(gsd),
            progress=progress,
        )
    described = found.results if isinstance(found, Batch) else [found]
    facts = [each.model_dump() if isinstance(each, Card) else asdict(each) for each in described]
    if as_json:
        typer.echo(json.dumps(facts if isinstance(found, Batch) else facts[0], indent=2, default=str))
    else:
        typer.echo("\n\n".join("\n".join(_lines(each)) for each in facts))
    if isinstance(found, Batch):
        exit_if_any_failed(found.failures, len(facts))


def _lines(facts: Mapping[str, Any]) -> Iterator[str]:
    """The facts, then the notes, then the problems, so that what matters most is last on the screen."""
    findings = facts.get("findings", [])
    for name, value in facts.items():
        if name in ("findings", "notes", "problems") or value in (None, "", (), [], {}):
            continue
        if isinstance(value, dict):
            yield f"{name}:"
            yield from (f"  {key}: {_text(item)}" for key, item in value.items() if item is not None)
        else:
            yield f"{name}: {_text(value)}"
    for note in [*facts.get("notes", []), *(each["message"] for each in findings if not each["spoils"])]:
        yield f"Note: {note}"
    yield from (f"Problem: {problem}" for problem in facts.get("problems", []))
    yield from (f"Problem (stops training): {each['message']}" for each in findings if each["spoils"])


def _text(value: object) -> str:
    match value:
        case {"pixels": pixels, "share": share}:
            return f"{pixels:,} px ({share or 0:.2%})"
        case list() | tuple():
            return ", ".join("unnamed" if item is None else str(item) for item in value)
        case float():
            return f"{value:.6g}"
    return str(value)

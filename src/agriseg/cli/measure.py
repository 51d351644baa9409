"""`agriseg measure`."""

from pathlib import Path
from typing import Annotated

import typer

from agriseg.cli import options
from agriseg.cli.console import exit_if_any_failed, progress_bars


def measure(
    photos: Annotated[
        list[str], typer.Argument(metavar="PHOTO", help="Photos or scans, or folders of them.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="MODEL", help="A model file or a bundled name.")
    ] = "leaf",
    dpi: Annotated[float | None, typer.Option(metavar="N", help="The scanner's resolution.")] = None,
    px_per_cm: Annotated[
        float | None, typer.Option(metavar="N", help="A fixed camera's resolution at the leaves.")
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="A reference in each photo: sheet (found by itself), dots:17cm or square:2cm.",
        ),
    ] = None,
    target: Annotated[bool, typer.Option("--target", help="Keep only each photo's main leaf.")] = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Outline and measure every leaf in photos.

    Example: agriseg measure scans/ -o results --dpi 300
    """
    from agriseg.leaf.measure import measure_leaves

    with progress_bars() as progress:
        measured = measure_leaves(
            photos,
            output,
            model=model,
            dpi=dpi,
            px_per_cm=px_per_cm,
            scale=scale,
            target=target,
            scheduler=scheduler,
            progress=progress,
        )
    typer.echo(f"Photos: {len(measured.photos)}. Leaves: {len(measured.leaves)}.")
    if measured.skipped:
        typer.echo(f"Already measured, and unchanged: {measured.skipped} of the photos.")
    for reason, count in measured.missing_scales.items():
        typer.echo(f"Areas in cm² are missing in {count} of the photos: {reason}.")
    typer.echo(f"Table: {measured.table}\nReport: {measured.report}")
    exit_if_any_failed(measured.failures, len(measured.photos))

"""`agriseg predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import agriseg
from agriseg.cli import options
from agriseg.cli.console import exit_if_any_failed, progress_bars, split_names


def predict(
    model: options.Model,
    images: Annotated[list[Path], Argument(metavar="IMAGE", help="Images, or folders of them.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Each image gets a PNG in this folder or .zip.")
    ],
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    gsd: options.Gsd = None,
) -> None:
    """Write each image's class ids as a PNG of the same size.

    Example: agriseg predict beet.agriseg tiles -o predicted
    """
    with progress_bars() as progress:
        batch = agriseg.predict(
            model,
            images,
            output,
            bands=split_names(bands),
            sensor=sensor,
            gsd_m=options.metres(gsd),
            progress=progress,
        )
    for note in dict.fromkeys(note for result in batch.results for note in result.notes):
        typer.echo(f"Note: {note}")
    typer.echo(f"Masks written to {output}: {len(batch.results)}")
    exit_if_any_failed(batch.failures, len(batch.results))

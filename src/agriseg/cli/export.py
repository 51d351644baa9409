"""`agriseg export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import agriseg
from agriseg.cli import options
from agriseg.cli.console import split_names


def export(
    model: options.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    bands: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="The bands it will get, in order. Default: the model's, less optional invisible ones.",
        ),
    ] = None,
) -> None:
    """Write a model as plain ONNX, with the metadata that the QGIS plugin Deepness reads.

    Example: agriseg export weeds -o weeds.onnx --bands red,green,blue,nir
    """
    result = agriseg.export_model(model, output, bands=split_names(bands))
    for note in result.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Wrote {result.path}. It takes {', '.join(result.bands)} in tiles of {result.tile_px} px.")

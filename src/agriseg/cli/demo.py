"""`agriseg demo`."""

from typing import Annotated

import typer
from typer import Option

import agriseg
from agriseg.cli.console import progress_bars


def demo(
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="Where to write.")] = "agriseg-demo",
) -> None:
    """Map a field and measure leaves, offline, on generated scenes.

    Example: agriseg demo -o demo
    """
    with progress_bars() as progress:
        result = agriseg.run_demo(output, progress=progress)
    typer.echo("These scenes are generated. They show what agriseg does, not how accurate it is.")
    typer.echo(f"Field report:  {result.field_report}")
    typer.echo(f"Spray sheet:   {result.spray_sheet}")
    typer.echo(f"Leaf report:   {result.leaf_report}")

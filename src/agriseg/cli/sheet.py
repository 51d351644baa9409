"""`agriseg sheet`."""

from pathlib import Path
from typing import Annotated

import typer


def sheet(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The PDF file to write.")],
    paper: Annotated[str, typer.Option(metavar="NAME", help="a4 or letter.")] = "a4",
) -> None:
    """Write the printable scale sheet that `measure` finds by itself.

    Example: agriseg sheet -o sheet.pdf --paper letter
    """
    from agriseg.leaf.sheet import CHECK_BAR_CM, write_sheet

    path = write_sheet(output, paper=paper)
    typer.echo(f"Wrote {path}. Print it at 100%, and check that its bar measures {CHECK_BAR_CM} cm.")

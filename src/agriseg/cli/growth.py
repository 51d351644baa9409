"""`agriseg growth`."""

from pathlib import Path
from typing import Annotated

import typer

from agriseg.cli.console import progress_bars


def growth(
    leaves: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="measure's leaves.csv, or a table of photo, leaf, area_cm2."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    pattern: Annotated[
        str | None,
        typer.Option(
            help="The photos' names, with {plant} {camera} {treatment} {day} {hour} {date} {time} *."
        ),
    ] = None,
    metadata: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A CSV of photo, plant, date or day, treatment; or of plant, treatment."
        ),
    ] = None,
    plant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The plant's name, if all photos show one.")
    ] = None,
    fixed_camera: Annotated[
        bool, typer.Option("--fixed-camera", help="Distance and zoom never changed, so pixels can be fitted.")
    ] = False,
    ids_from_table: Annotated[
        bool,
        typer.Option("--ids-from-table", help="A leaf has the same number in every photo: do not track."),
    ] = False,
) -> None:
    """Follow plants and leaves through time: growth rates, logistic fits and treatments compared.

    Example: agriseg growth results/leaves.csv -o growth --pattern "{treatment}_{plant}_day{day}"
    """
    from agriseg.leaf.growth.analyse import analyse_growth

    with progress_bars() as progress:
        found = analyse_growth(
            leaves,
            output,
            pattern=pattern,
            metadata=metadata,
            plant=plant,
            fixed_camera=fixed_camera,
            ids_from_table=ids_from_table,
            progress=progress,
        )
    typer.echo(f"Plant series: {len(found.plants)}. Leaf series: {len(found.leaves)}.")
    for note in found.notes:
        typer.echo(note)
    if found.unit == "px" and not fixed_camera:
        typer.echo("To declare a fixed camera, pass --fixed-camera.")
    typer.echo(f"Report: {found.report}")

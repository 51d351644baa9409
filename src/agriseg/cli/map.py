"""`agriseg map`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agriseg.cli import options
from agriseg.cli.console import exit_if_any_failed, progress_bars, split_names
from agriseg.errors import InputError

if TYPE_CHECKING:
    from agriseg.field.summary import FieldMap


def map_rasters(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Each raster gets a folder here.")],
    rasters: Annotated[
        list[str] | None,
        Argument(metavar="RASTER", help="Orthomosaics, photos, folders, or s3:// or https:// COGs."),
    ] = None,
    model: Annotated[
        str, Option("--model", "-m", metavar="MODEL", help="A model file or a bundled name.")
    ] = "weeds",
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    band: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="One band's own file, in place of RASTER. Repeat it."),
    ] = None,
    gsd: options.Gsd = None,
    zones: Annotated[
        Path | None, Option(metavar="FILE", help="Plots to give figures for, in zones.csv.")
    ] = None,
    inset: Annotated[str | None, Option(metavar="LENGTH", help="Trim this from each plot's border.")] = None,
    boundary: Annotated[Path | None, Option(metavar="FILE", help="Map only inside these polygons.")] = None,
    indices: Annotated[
        bool, Option("--indices", help="Write NDVI, NDRE and ExG as the bands allow.")
    ] = False,
    confidence: Annotated[bool, Option("--confidence", help="Write the model's confidence.")] = False,
    gates: Annotated[bool, Option("--gates", help="Write where the model relied on NIR.")] = False,
    tta: Annotated[bool, Option("--tta", help="Average eight flips and turns; eight times slower.")] = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Map crop and weeds in an orthomosaic: classes, patches, hectares and a report.

    Example: agriseg map field.tif -o maps --zones plots.geojson
    """
    if bool(rasters) == bool(band):
        raise InputError(
            "Name the rasters to map, or else one file per band: --band nir=FILE --band red=FILE."
        )

    from agriseg.field.flights import FLIGHTS_FILE
    from agriseg.field.map import map_field

    with progress_bars() as progress:
        batch = map_field(
            rasters or _band_files(band or []),
            output,
            model=model,
            bands=split_names(bands),
            sensor=sensor,
            gsd_m=options.metres(gsd),
            zones=zones,
            inset_m=options.metres(inset) or 0,
            boundary=boundary,
            indices=indices,
            confidence=confidence,
            gates=gates,
            tta=tta,
            scheduler=scheduler,
            progress=progress,
        )
    for result in batch.results:
        _show(result)
    if batch.skipped:
        typer.echo(f"Already mapped, and unchanged: {batch.skipped} of {len(batch.results)}.")
    if zones and batch.results and len(batch.results) + len(batch.failures) > 1:
        typer.echo(f"Plots by date: {output / FLIGHTS_FILE}")
    exit_if_any_failed(batch.failures, len(batch.results))


def _band_files(given: list[str]) -> dict[str, str]:
    files = {}
    for option in given:
        name, _, path = option.partition("=")
        if not name or "/" in name or not path or name in files:
            raise InputError("--band: give each band once, with its file, such as --band nir=nir.tif.")
        files[name] = os.path.expanduser(path)  # noqa: PTH111 - a Path would spoil a URL
    return files


def _show(result: FieldMap) -> None:
    from agriseg.imagery.units import format_area

    typer.echo(result.source)
    for name, origin in result.bands.items():
        typer.echo(f"  {name}: {origin}")
    width, whole_ha = max(map(len, result.classes)), result.valid_area_ha or 0
    for name, figures in result.classes.items():
        size = f"{figures.pixels:,} px" if figures.area_ha is None else format_area(figures.area_ha, whole_ha)
        typer.echo(f"  {name:<{width}} {size:>14} {figures.share:>7.1%}")
    if (rows := result.rows) and rows.spacing_m:
        typer.echo(
            f"  Rows {rows.spacing_m:g} m apart. Gaps in them: {rows.gaps:,}, {rows.gaps_m:,} m in all"
        )
    for note in result.notes:
        typer.echo(f"  Note: {note}")
    typer.echo(f"  Report: {result.report}")

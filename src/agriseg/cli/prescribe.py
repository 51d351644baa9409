"""`agriseg prescribe`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import agriseg
from agriseg.cli.console import progress_bars
from agriseg.errors import InputError


def prescribe(
    map_folder: Annotated[Path, Argument(metavar="MAP", help="One result folder of `agriseg map`.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A folder or USB stick. Its other files stay.")
    ],
    rate: Annotated[list[float], Option(metavar="N", help="One for all classes, or one after each --class.")],
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="A class to treat; repeat for more.", show_default="weed"),
    ] = None,
    unit: Annotated[str, Option(metavar="NAME", help="l/ha, kg/ha, gal/ac (US) or lb/ac.")] = "l/ha",
    cell: Annotated[
        str, Option(metavar="LENGTH", help="The side of a cell: the width that the sprayer can switch.")
    ] = "2m",
    format: Annotated[str, Option(metavar="NAME", help="shp, isoxml or geotiff.")] = "shp",
    buffer: Annotated[
        str, Option(metavar="LENGTH", help="Safety margin around targets; 1m or more without RTK.")
    ] = "25cm",
    min_patch: Annotated[
        str, Option(metavar="AREA", help="Leave smaller patches untreated, such as 25cm2.")
    ] = "0",
    boundary: Annotated[
        Path | None,
        Option(metavar="FILE", help="Spray only inside these polygons.", show_default="the map's"),
    ] = None,
    exclude: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Polygons never to spray; repeat for more.")
    ] = None,
    unmapped_rate: Annotated[
        float | None,
        Option(
            metavar="N", help="For ground inside the boundary but off the map.", show_default="the highest"
        ),
    ] = None,
    fallow: Annotated[bool, Option("--fallow", help="Count all vegetation as weed, any crop too.")] = False,
    name: Annotated[
        str | None, Option(metavar="NAME", help="The name on the terminal.", show_default="the map's")
    ] = None,
) -> None:
    """Turn a map into a file for the sprayer, with a sheet of areas and product.

    Example: agriseg prescribe maps/north --class weed --rate 200 --unit l/ha --cell 2m --format isoxml -o usb
    """
    from agriseg.imagery.units import format_area, parse_length_m

    with progress_bars() as progress:
        result = agriseg.prescribe(
            map_folder,
            output,
            rate=_pair(classes or ["weed"], rate),
            unit=unit,
            cell_m=parse_length_m(cell),
            format=format,
            buffer_m=parse_length_m(buffer),
            min_patch_m2=_parse_area_m2(min_patch),
            boundary=boundary,
            exclude=exclude or (),
            unmapped_rate=unmapped_rate,
            fallow=fallow,
            name=name,
            progress=progress,
        )
    rates = ", ".join(f"{rate:g} {result.unit} on {name}" for name, rate in result.rates.items())
    typer.echo(
        f"{rates}: {result.treated_share:.1%} of {format_area(result.field_area_ha)} treated, "
        f"{result.total_product:,.2f} {result.product_unit} in all, {max(result.saving, 0):.0%} saved.\n"
        f"Target area left untreated: {format_area(result.target_untreated_ha, result.target_area_ha)} "
        f"of {format_area(result.target_area_ha)}."
    )
    for note in result.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Prescription: {result.path}\nSheet: {result.sheet}")


def _pair(classes: list[str], rates: list[float]) -> dict[str, float]:
    names = [name.strip() for text in classes for name in text.split(",")]
    if len(rates) not in (1, len(names)) or len({name.casefold() for name in names}) < len(names):
        raise InputError("Name each class once, and pass one --rate for all or one for each --class.")
    return dict(zip(names, rates * len(names), strict=False))


def _parse_area_m2(text: str) -> float:
    from agriseg.imagery.units import parse_length_m

    match = re.fullmatch(r"0|([\d.,]+) *(mm|cm|m|in|ft)\^?[2²]", text.strip().lower())
    if match is None:
        raise InputError(f"--min-patch {text} is not an area. Write one such as 25cm2 or 0.5m2.")
    return parse_length_m(match[1] + match[2]) * parse_length_m(f"1{match[2]}") if match[1] else 0

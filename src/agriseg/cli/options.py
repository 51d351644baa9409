"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agriseg.imagery.bands import SENSORS

Model = Annotated[str, Argument(metavar="MODEL", help="A model file, or a bundled name: weeds or leaf.")]
Data = Annotated[Path, Argument(metavar="DATA", help="A labelled folder, or a mosaic with --labels.")]
Bands = Annotated[
    str | None, Option(metavar="NAMES", help="The bands in order, such as nir,green,red; - leaves one out.")
]
Sensor = Annotated[str | None, Option(metavar="NAME", help=f"A known band order: {', '.join(SENSORS)}.")]
Classes = Annotated[
    str | None, Option(metavar="NAMES", help="The names of the masks' ids from 0, such as soil,crop,weed.")
]
Labels = Annotated[Path | None, Option(metavar="FILE", help="The labels, if they are not in DATA.")]
Instances = Annotated[bool, Option("--instances", help="The labels give each leaf its own outline or value.")]
Gsd = Annotated[
    str | None, Option(metavar="LENGTH", help="The pixel size of imagery with no georeference, such as 2cm.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster, such as tcp://head:8786.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def metres(length: str | None) -> float | None:
    from agriseg.imagery.units import parse_length_m

    return None if length is None else parse_length_m(length)

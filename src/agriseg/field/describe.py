"""What agriseg sees in a raster, and what is wrong with it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agriseg.imagery.gdal import block_cache
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import tile
from agriseg.imagery.raster import Raster
from agriseg.imagery.registration import registration_problem
from agriseg.imagery.source import Source
from agriseg.imagery.units import M2_PER_HA
from agriseg.jobs.batch import PathLike, Progress, no_progress

_WINDOW_PX = 1024


@dataclass(frozen=True)
class RasterDescription:
    """`bands` lists every band but alpha in the file's order, with None where its name is not known."""

    path: str
    width: int
    height: int
    data_type: str
    bands: list[str | None]
    band_origins: dict[str, str]
    crs: str | None
    gsd_m: float | None
    valid_pixels: int
    valid_area_ha: float | None
    notes: list[str]
    problems: list[str]


def describe_raster(
    path: PathLike,
    *,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    gsd_m: float | None = None,
    progress: Progress = no_progress,
) -> RasterDescription:
    """Read a raster or photo through once. Bands that cannot be named are a problem listed, not an error."""
    with closing(open_imagery(Path(path), bands, gsd_m, sensor)) as imagery, block_cache(imagery.cache_bytes):
        valid_pixels, area_m2 = _count_valid(imagery, progress)
        problems = [
            imagery.band_problem and imagery.band_problem[0].upper() + imagery.band_problem[1:],
            None if valid_pixels else "Every pixel is marked as outside the flight. Export the mosaic again.",
            _ground_problem(imagery),
            registration_problem(imagery),
        ]
        return RasterDescription(
            path=str(path),
            width=imagery.width,
            height=imagery.height,
            data_type=imagery.dataset.dtypes[0] if isinstance(imagery, Raster) else "uint8",
            bands=imagery.names_in_order if isinstance(imagery, Raster) else list(imagery.bands),
            band_origins=dict(imagery.band_origins),
            crs=imagery.grid.crs_name,
            gsd_m=imagery.gsd_m,
            valid_pixels=valid_pixels,
            valid_area_ha=None if imagery.gsd_m is None else area_m2 / M2_PER_HA,
            notes=list(imagery.notes),
            problems=[problem for problem in problems if problem],
        )


def _count_valid(imagery: Source, progress: Progress) -> tuple[int, float]:
    pixels, area_m2 = 0, 0.0
    for window in tile(imagery.height, imagery.width, _WINDOW_PX):
        if isinstance(imagery, Raster):
            valid = imagery.read_numbers(window, imagery.data_numbers).valid
        else:
            valid = imagery.read(window, imagery.bands).valid
        pixels += int(np.count_nonzero(valid))
        area_m2 += imagery.grid.area_m2(window, valid) or 0
        progress("Reading", (window.row + window.height) / imagery.height)
    return pixels, area_m2


def _ground_problem(imagery: Source) -> str | None:
    if imagery.gsd_m is not None:
        return None
    if isinstance(imagery, Raster) and imagery.dataset.gcps[0]:
        cause = "It has ground control points but is not rectified"
    elif imagery.grid.transform.is_identity:
        cause = "It has no georeference"
    else:
        cause = "Its coordinate system is missing or does not fit its coordinates"
    return (
        f"{cause}, so areas are in pixels. Export it as a GeoTIFF, or pass the pixel size, such as --gsd 2cm."
    )

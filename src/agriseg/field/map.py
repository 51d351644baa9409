"""Map rasters: one folder of results for each, whole or not at all."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from agriseg.errors import InputError
from agriseg.field.mapping import WRITERS_CACHE_BYTES, FieldMapping, MapOptions
from agriseg.field.summary import SUMMARY_FILE, FieldMap, recorded_result
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.open import IMAGE_SUFFIXES, open_band_files, open_imagery
from agriseg.imagery.source import Source
from agriseg.jobs.batch import Batch, Input, PathLike, Progress, find_inputs, no_progress, run_batch
from agriseg.jobs.outputs import require_own_result, whole
from agriseg.models.model import Model, ModelLike, load_model

if TYPE_CHECKING:
    from agriseg.field.flights import Flight

FLIGHTS_FILE = "zones_by_date.csv"
_GIS_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")
"""What a GIS leaves beside a file it has opened. Beside a new file they would show the old one's content."""


def map_field(
    rasters: PathLike | Iterable[PathLike] | Mapping[str, PathLike],
    output: PathLike,
    *,
    model: ModelLike = "weeds",
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    gsd_m: float | None = None,
    zones: PathLike | None = None,
    inset_m: float = 0,
    boundary: PathLike | None = None,
    indices: bool = False,
    confidence: bool = False,
    gates: bool = False,
    tta: bool = False,
    progress: Progress = no_progress,
) -> Batch[FieldMap]:
    """Map each raster into `output/<its name>/`: classes.tif, patches.gpkg, summary.json and report.html.

    `rasters` are files or folders, or one flight's band files by name: `{"nir": a, "red": b, "green": c}`.
    `bands` or a `sensor` preset name a file's bands in order; `gsd_m` is the pixel size where there is no
    georeference. `zones` adds zones.csv, each plot trimmed by `inset_m`; `boundary` clips the map.
    `indices`, `confidence` and `gates` each add rasters; `tta` averages eight views, at eight times the cost.

    A single raster's InputError is raised. In a batch, it is listed and the other rasters are still mapped.
    """
    if inset_m < 0 or (inset_m and zones is None):
        raise InputError("--inset trims plots, so it needs --zones and a length that is not negative.")
    output, loaded = Path(output), load_model(model)
    options = MapOptions(_path(zones), inset_m, _path(boundary), indices, confidence, gates, tta)
    band_files = (
        {name: Path(path) for name, path in rasters.items()} if isinstance(rasters, Mapping) else None
    )
    inputs = _mosaics(rasters, output) if band_files is None else [_one_flight(band_files, bands)]
    flights: list[Flight] = []
    if zones and len(inputs) > 1:
        from agriseg.field.flights import require_own_table

        require_own_table(output / FLIGHTS_FILE, {str(item.name) for item in inputs})

    def map_one(item: Input) -> FieldMap:
        imagery = (
            open_band_files(band_files, gsd_m, sensor)
            if band_files
            else open_imagery(item.path, bands, gsd_m, sensor)
        )
        with closing(imagery):
            result, mapping = _map_into(output / item.name, imagery, loaded, options, progress)
        if mapping.zones and len(inputs) > 1:
            from agriseg.field.flights import Flight

            flights.append(Flight(str(item.name), imagery.tags, mapping.zones.columns, mapping.zone_rows))
        return result

    batch = run_batch(map_one, inputs, progress if len(inputs) > 1 else no_progress)
    if flights:
        from agriseg.field.flights import write_zones_by_date

        with whole(output / FLIGHTS_FILE) as draft:
            write_zones_by_date(draft, flights)
    return batch


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _mosaics(rasters: PathLike | Iterable[PathLike], output: Path) -> list[Input]:
    """The inputs, without the rasters of earlier results that lie in the same folders."""
    found = find_inputs(rasters, IMAGE_SUFFIXES, output)
    return [item for item in found if item.path.name not in recorded_result(item.path.parent)[1]] or found


def _one_flight(files: Mapping[str, Path], bands: Sequence[str] | None) -> Input:
    """Band files are named after the words that their names start with, or else after their folder."""
    if not files or bands is not None:
        raise InputError("Give each band's file with its name, as in --band nir=FILE, and leave out --bands.")
    first = min(files.values())
    shared = os.path.commonprefix([f"{path.stem}_" for path in files.values()])  # noqa: RUF071 - of text
    name = shared[: max(0, *(shared.rfind(gap) for gap in "_-. "))].strip("_-. ")
    return Input(first, PurePosixPath(name or first.resolve().parent.name or "field"))


def _map_into(
    folder: Path, imagery: Source, model: Model, options: MapOptions, progress: Progress
) -> tuple[FieldMap, FieldMapping]:
    recorded_id, earlier = recorded_result(folder)
    if (folder / SUMMARY_FILE).exists() or folder.is_file():
        require_own_result(folder, recorded_id, imagery.path)
    outdated = {name + ending for name in earlier for ending in ("", *_GIS_SIDECARS)}
    with (
        whole(folder, outdated) as draft,
        block_cache(imagery.cache_bytes + WRITERS_CACHE_BYTES),
        ExitStack() as stack,
    ):
        draft.mkdir()
        mapping = FieldMapping(imagery, model, options, draft, stack)
        for name in mapping.files:
            if name not in earlier and (folder / name).exists():
                raise InputError(
                    f"{folder / name}: agriseg did not make this file, and the map would replace it. "
                    "Move it, or choose another -o."
                )
        return mapping.run(folder, progress), mapping

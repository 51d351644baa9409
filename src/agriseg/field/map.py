"""Map rasters: one folder of results for each, unless it is already current."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

from agriseg.errors import InputError
from agriseg.field.flights import FLIGHTS_FILE, require_own_table, write_zones_by_date
from agriseg.field.job import MapJob
from agriseg.field.mapping import MapOptions
from agriseg.field.mosaics import Mosaic, Reading, find_mosaics
from agriseg.field.summary import FieldMap, current_result
from agriseg.imagery.bands import in_order
from agriseg.imagery.gdal import block_cache, quietly_unreferenced
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import Batch, PathLike, Progress, Refusal, core_count, gather, no_progress
from agriseg.jobs.executor import Executor, Scheduler, open_executor
from agriseg.jobs.outputs import remove_unfinished, whole
from agriseg.jobs.resume import Stamps, fingerprint
from agriseg.jobs.side_by_side import files_at_once
from agriseg.models.model import Model, ModelLike, load_model

_CACHE_BYTES = 256 * 2**20
"""Until a mosaic is open, and tells what it needs."""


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
    scheduler: Scheduler = None,
    progress: Progress = no_progress,
) -> Batch[FieldMap]:
    """Map each raster into `output/<its name>/`: classes.tif, patches.gpkg, summary.json and report.html.

    `rasters` are files, folders or URLs of COGs, or one flight's band files by name: `{"nir": a, "red": b}`.
    `bands` or a `sensor` preset name a file's bands in order; `gsd_m` is the pixel size where there is no
    georeference. `zones` adds zones.csv, each plot trimmed by `inset_m`; `boundary` clips the map.
    `indices`, `confidence` and `gates` each add rasters; `tta` averages eight views, at eight times the cost.
    `scheduler` is a Dask scheduler's address or a client of it. Results that are current are not made again.

    A single raster's InputError is raised. In a batch, it is listed and the other rasters are still mapped.
    """
    if inset_m < 0 or (inset_m and zones is None):
        raise InputError("--inset trims plots, so it needs --zones and a length that is not negative.")
    output, loaded = local_path(output), load_model(model)
    options = MapOptions(_path(zones), float(inset_m), _path(boundary), indices, confidence, gates, tta)
    mosaics = find_mosaics(rasters, output, Reading(in_order(bands), sensor, gsd_m))
    has_table = zones is not None and len(mosaics) > 1
    if has_table:
        require_own_table(output / FLIGHTS_FILE, {str(mosaic.name) for mosaic in mosaics})
    threads = files_at_once([mosaic.size_bytes for mosaic in mosaics])
    # GDAL's cache and Python's warnings are the whole process's: threads would restore each other's settings.
    with (
        block_cache(_CACHE_BYTES),
        quietly_unreferenced(),
        open_executor(scheduler, output, threads) as executor,
    ):
        batch = _map_all(executor, mosaics, output, loaded, options, progress)
    remove_unfinished(*(result.folder for result in batch.results))
    if has_table and batch.results:
        flights = {result.folder.relative_to(output).as_posix(): result for result in batch.results}
        with whole(output / FLIGHTS_FILE) as draft:
            write_zones_by_date(draft, flights)
    return batch


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else local_path(path)


def _map_all(
    executor: Executor,
    mosaics: Sequence[Mosaic],
    output: Path,
    model: Model,
    options: MapOptions,
    progress: Progress,
) -> Batch[FieldMap]:
    stamps = Stamps()
    prints = [_fingerprint(mosaic, model, options, stamps) for mosaic in mosaics]
    current = [current_result(output / each.name, key) for each, key in zip(mosaics, prints, strict=True)]
    due = [number for number, result in enumerate(current) if result is None]
    split = _worth_splitting([mosaics[number] for number in due], executor.slots)
    shared, relayed = options.spelled(executor.shared), executor.relayed(progress)
    jobs = [
        MapJob(
            mosaics[number].spelled(executor.shared),
            executor.shared(output / mosaics[number].name),
            model,
            shared,
            prints[number],
            cores=1 if executor.spread else core_count() // executor.slots,
            spread=executor.spread if is_split else None,
            progress=relayed if executor.slots == 1 or (is_split and executor.spread) else no_progress,
        )
        for number, is_split in zip(due, split, strict=True)
    ]

    def outcomes() -> Generator[tuple[int, FieldMap | Refusal]]:
        yield from ((number, result) for number, result in enumerate(current) if result)
        for place, made in executor.map(
            MapJob.run, jobs, lambda job: [*job.mosaic.local_files, *shared.files]
        ):
            folder = output / jobs[place].mosaic.name
            yield due[place], replace(made, folder=folder) if isinstance(made, FieldMap) else made

    with closing(outcomes()) as each_outcome:  # No map goes on once the batch is stopped.
        paths = [each.path for each in mosaics]
        batch = gather(paths, each_outcome, progress if len(mosaics) > 1 else no_progress)
    return replace(batch, skipped=len(mosaics) - len(due))


def _fingerprint(mosaic: Mosaic, model: Model, options: MapOptions, stamps: Stamps) -> str | None:
    files = {bands: stamps.of(file) for bands, file in sorted(mosaic.files.items())}
    if None in files.values():
        return None
    settings = [stamps.of(value) if isinstance(value, Path) else value for value in astuple(options)]
    return fingerprint(str(mosaic.name), files, astuple(mosaic.reading), model.name, model.digest, settings)


def _worth_splitting(mosaics: Sequence[Mosaic], slots: int) -> list[bool]:
    """Splitting costs a little, so it is for mosaics that would hold the batch up. URLs count as average."""
    sizes = [each.size_bytes for each in mosaics]
    average = max(sum(sizes), 1) / max(sum(map(bool, sizes)), 1)
    return [(size or average) > average * len(mosaics) / (2 * slots) for size in sizes]

"""The one pass over a raster. Each output takes the finished blocks on its own, and knows of no other."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agriseg.errors import InputError
from agriseg.field.flight_date import flight_date
from agriseg.field.indices import Indices, choose_indices
from agriseg.field.patch_file import PatchFile
from agriseg.field.rasters import class_raster, confidence_raster, gate_raster, index_raster
from agriseg.field.report import Report
from agriseg.field.row_gaps import RowGaps
from agriseg.field.rows import row_figures, shows_rows
from agriseg.field.summary import (
    BOUNDARY_FILE,
    REPORT_FILE,
    SUMMARY_FILE,
    ZONES_FILE,
    ClassTally,
    FieldMap,
    write_summary,
)
from agriseg.imagery.bands import VISIBLE, display_bands
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.registration import registration_problem
from agriseg.imagery.source import Source
from agriseg.jobs.batch import Progress, core_count, in_threads
from agriseg.jobs.memory import return_freed_memory
from agriseg.jobs.outputs import source_id
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.models.windows import Block, Scored, Segmentation
from agriseg.reports.tables import write_csv

if TYPE_CHECKING:
    from agriseg.field.boundary import Boundary
    from agriseg.field.zones import ZoneTally

_CARD_FIELDS = {"architecture", "gsd_m", "scope", "terms"}
_MOST_WRITERS = 3
WRITERS_CACHE_BYTES = 32 * 2**20

type Scorer = Callable[[Segmentation], Generator[Scored]]
"""Scores all of a segmentation's windows somewhere else."""


@dataclass(frozen=True)
class MapOptions:
    """See `map_field`."""

    zones: Path | None = None
    inset_m: float = 0
    boundary: Path | None = None
    indices: bool = False
    confidence: bool = False
    gates: bool = False
    tta: bool = False

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.zones, self.boundary) if file]

    def spelled(self, spell: Callable[[Path], Path]) -> MapOptions:
        return replace(
            self, zones=self.zones and spell(self.zones), boundary=self.boundary and spell(self.boundary)
        )


class Consumer(Protocol):
    def add(self, block: Block) -> None: ...


class Output(Consumer, Protocol):
    """A consumer that writes one file: complete after `finish`, and let go of by `close` in any case."""

    @property
    def path(self) -> Path: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...


class FieldMapping:
    """One raster's map, made in the empty folder `draft`. `stack` closes its files.

    Making it checks every input and names the `files` to come; `run` does the work.
    """

    def __init__(
        self, imagery: Source, model: Model, options: MapOptions, draft: Path, stack: ExitStack, cores: int
    ) -> None:
        self._imagery, self._model, self._options, self._draft = imagery, model, options, draft
        used = model.bands_in(imagery)
        shown = display_bands(imagery.bands if set(imagery.bands) >= VISIBLE else used)
        self._indices = _indices(imagery, options)
        self._zone_rows: list[dict[str, object]] = []
        self._boundary = _boundary(imagery, options)
        self._segmentation = Segmentation(
            model,
            imagery,
            tta=options.tta,
            gates=options.gates,
            inside=self._boundary.inside if self._boundary else None,
            extra_bands=(*shown, *self._indices.bands),
            cores=cores,
        )
        self._has_rows, self._gaps = self._look_for_rows() if model.card.needs_rows else (None, None)
        card = self._segmentation.card
        self._zones = _zone_tally(imagery, card, options, self._indices, self._gaps)
        self._tally = ClassTally(imagery.grid, card)
        self._report = Report(imagery.grid, card, shown)
        self._patches = stack.enter_context(closing(PatchFile(draft, imagery.grid, card)))
        self._outputs: list[Output] = [stack.enter_context(closing(each)) for each in self._rasters()]
        self._outputs.insert(1, self._patches)
        tables = [ZONES_FILE] if self._zones else []
        tables += [BOUNDARY_FILE] if self._boundary else []
        self.files = [*(output.path.name for output in self._outputs), *tables, REPORT_FILE, SUMMARY_FILE]

    def _look_for_rows(self) -> tuple[bool | None, RowGaps | None]:
        grid = self._imagery.grid
        found = shows_rows(self._segmentation, grid.pixel_sides_m)
        if found is False:
            self._segmentation.merge_plants()
        return found, RowGaps(grid, grid.pixel_sides_m) if found and grid.pixel_sides_m else None

    def _rasters(self) -> Iterator[Output]:
        grid = self._imagery.grid
        yield class_raster(self._draft, grid, self._segmentation.card)
        if self._options.confidence:
            yield confidence_raster(self._draft, grid)
        if self._options.gates:
            yield gate_raster(self._draft, grid)
        if self._options.indices:
            yield from (index_raster(self._draft, grid, *index) for index in self._indices.sources.items())

    def run(
        self, folder: Path, name: str, made_from: str | None, progress: Progress, scorer: Scorer | None
    ) -> FieldMap:
        """Make every file of the result `name`. `folder` is where they will end up."""
        consumers: list[Consumer] = [self._tally, self._report, *self._outputs]
        consumers += [each for each in (self._zones, self._gaps) if each is not None]
        segmentation = self._segmentation
        with closing(scorer(segmentation) if scorer else segmentation.scored(segmentation.windows)) as scored:
            blocks = segmentation.joined(scored)
            first = next(blocks)  # Sets the network going. These chores would otherwise leave cores idle.
            self._patches.warm_up()
            self._report.warm_up()
            misregistration = registration_problem(self._imagery) if "nir" in segmentation.bands else None
            self._stream(chain([first], blocks), consumers, folder.name, progress)
        if not self._tally.valid_pixels:
            where = f" inside {self._options.boundary}" if self._options.boundary else ""
            raise InputError(
                f"{self._imagery.path}: there is no imagery{where}; every pixel is nodata or transparent. "
                "Check that it is the right file."
            )
        progress(f"Mapping: {folder.name}, writing", 1)
        self._zone_rows = self._zones.rows() if self._zones else []
        result = self._result(folder, name, made_from, [misregistration] if misregistration else [])
        last_steps = [output.finish for output in self._outputs]
        last_steps.append(
            lambda: self._report.write(self._draft / REPORT_FILE, result, self._zones, self._zone_rows)
        )
        with block_cache(WRITERS_CACHE_BYTES):
            return_freed_memory()
            list(in_threads(lambda step: step(), last_steps, min(core_count(), _MOST_WRITERS)))
        if self._zones:
            write_csv(self._draft / ZONES_FILE, self._zones.columns, self._zone_rows)
        if self._boundary:
            self._boundary.write(self._draft / BOUNDARY_FILE)
        write_summary(self._draft / SUMMARY_FILE, result)
        return result

    def _stream(
        self, blocks: Iterator[Block], consumers: Sequence[Consumer], name: str, progress: Progress
    ) -> None:
        started, share = time.monotonic(), 0.0
        for block in blocks:
            for consumer in consumers:
                consumer.add(block)
            share = min(1, share + block.classes.size / (self._imagery.height * self._imagery.width))
            minutes_left = (time.monotonic() - started) * (1 / share - 1) / 60
            progress(f"Mapping: {name}" + f", about {minutes_left:.0f} min left" * (minutes_left >= 1), share)

    def _result(self, folder: Path, name: str, made_from: str | None, warnings: list[str]) -> FieldMap:
        imagery, card, used = self._imagery, self._model.card, self._segmentation.bands
        notes = [*warnings, *imagery.notes, *self._segmentation.notes, *self._indices.notes]
        rows = row_figures(self._has_rows, self._gaps) if card.needs_rows else None
        notes += rows.notes if rows else []
        if "nir" in card.bands and "nir" not in imagery.bands:
            notes.append("The imagery has no band named NIR, so the model ran on colour alone.")
        if empty := sum(not row["imaged_area_ha"] for row in self._zone_rows):
            notes.append(f"No imagery lies in {empty} of the zones. {ZONES_FILE} says why.")
        day, date_source = flight_date(name, imagery.tags) or (None, None)
        return FieldMap(
            folder=folder,
            source=imagery.path.name,
            source_id=source_id(imagery.path),
            made_from=made_from,
            date=day.isoformat() if day else None,
            date_source=date_source,
            width=imagery.width,
            height=imagery.height,
            crs=imagery.grid.crs_name,
            gsd_m=imagery.gsd_m,
            valid_pixels=self._tally.valid_pixels,
            valid_area_ha=self._tally.valid_area_ha,
            classes=self._tally.figures(self._patches.counts),
            background=list(card.background),
            rows=rows,
            model={"name": self._model.name, "tta": self._options.tta}
            | card.model_dump(include=_CARD_FIELDS),
            bands={band: imagery.band_origins[band] for band in used},
            divisors=self._segmentation.divisors,
            indices=self._indices.sources,
            notes=notes,
            files=self.files,
        )


def _indices(imagery: Source, options: MapOptions) -> Indices:
    indices = choose_indices(imagery) if options.zones or options.indices else Indices({})
    if options.indices and not indices.sources:
        cause = (
            " ".join(indices.notes) or f"Its bands ({', '.join(imagery.bands)}) give no NDVI, NDRE or ExG."
        )
        raise InputError(f"{imagery.path}: there is no index to write. {cause} Leave out --indices.")
    return indices


def _zone_tally(
    imagery: Source, card: Card, options: MapOptions, indices: Indices, gaps: RowGaps | None
) -> ZoneTally | None:
    if options.zones is None:
        return None
    from agriseg.field.zones import ZoneTally
    from agriseg.imagery.vectors import read_zones

    shapes = read_zones(options.zones, imagery.grid)
    return ZoneTally(shapes, imagery.grid, card.classes, indices, options.inset_m, gaps)


def _boundary(imagery: Source, options: MapOptions) -> Boundary | None:
    if options.boundary is None:
        return None
    from agriseg.field.boundary import Boundary

    return Boundary(options.boundary, imagery.grid)

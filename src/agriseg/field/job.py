"""One mosaic's map, made here or on a worker: whole or not at all, and never in place of another's files."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agriseg.errors import InputError
from agriseg.field.flights import remove_outdated_tables
from agriseg.field.mapping import WRITERS_CACHE_BYTES, FieldMapping, MapOptions
from agriseg.field.mosaics import Mosaic
from agriseg.field.splitting import score_on_workers
from agriseg.field.summary import SUMMARY_FILE, FieldMap, recorded_result
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.source import Source
from agriseg.jobs.batch import Progress
from agriseg.jobs.executor import Spread
from agriseg.jobs.outputs import require_own_result, whole
from agriseg.models.model import Model

_GIS_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")
"""What a GIS leaves beside a file it has opened. Beside a new file they would show the old one's content."""


@dataclass(frozen=True)
class MapJob:
    """All that a worker needs to make one map. With `spread`, other workers help."""

    mosaic: Mosaic
    folder: Path
    model: Model
    options: MapOptions
    made_from: str | None
    cores: int
    spread: Spread | None
    progress: Progress

    def run(self) -> FieldMap:
        with closing(self.mosaic.open()) as imagery:
            return self._map(imagery)

    def _map(self, imagery: Source) -> FieldMap:
        recorded_id, earlier = recorded_result(self.folder)
        if (self.folder / SUMMARY_FILE).exists() or self.folder.is_file():
            require_own_result(self.folder, recorded_id, imagery.path)
        outdated = {name + ending for name in earlier for ending in ("", *_GIS_SIDECARS)}
        with (
            whole(self.folder, outdated) as draft,
            block_cache(imagery.cache_bytes + WRITERS_CACHE_BYTES),
            ExitStack() as stack,
        ):
            draft.mkdir()
            mapping = FieldMapping(imagery, self.model, self.options, draft, stack, self.cores)
            for name in mapping.files:
                if name not in earlier and (self.folder / name).exists():
                    raise InputError(
                        f"{self.folder / name}: agriseg did not make this file, and the map would replace "
                        "it. Move it, or choose another -o."
                    )
            scorer = partial(score_on_workers, self.spread, self.mosaic) if self.spread else None
            result = mapping.run(self.folder, str(self.mosaic.name), self.made_from, self.progress, scorer)
            remove_outdated_tables(self.folder)
            return result

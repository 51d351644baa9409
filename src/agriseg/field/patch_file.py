"""patches.gpkg, written in batches as the patches finish."""

import shutil
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import shapely

from agriseg.errors import InputError
from agriseg.field.patches import PatchFinder, Polygons
from agriseg.imagery.gdal import quietly_unreferenced
from agriseg.imagery.ground import Grid
from agriseg.models.card import Card
from agriseg.models.windows import Block

_BATCH_VERTICES = 400_000
_FIELDS = ("patch", "class", "area_px", "area_m2", "confidence")


class PatchFile:
    """The polygons of every class but the background, in the input's coordinates. `counts` is by class id."""

    def __init__(self, folder: Path, grid: Grid, card: Card) -> None:
        self.path = folder / "patches.gpkg"
        self.counts: Counter[int] = Counter()
        # pyogrio takes a "!" in any path for the start of an archive's member.
        self._scratch = tempfile.TemporaryDirectory(dir=None if "!" in str(folder) else folder)
        self._draft = Path(self._scratch.name, "unfinished.gpkg")
        self._grid, self._names = grid, np.array(card.classes, object)
        self._shelf = Path(self._scratch.name, "pieces").open("w+b")  # noqa: SIM115 - see `close`
        class_ids = [number for number, name in enumerate(card.classes) if name not in card.background]
        self._finder = PatchFinder(grid, class_ids, self._shelf)
        self._waiting: list[Polygons] = []
        self._vertices = self._last_number = 0

    def warm_up(self) -> None:
        import_module("pyogrio.raw")

    def add(self, block: Block) -> None:
        for polygons in self._finder.add(block):
            self.counts[polygons.class_id] += int(polygons.patch_numbers[-1]) - self._last_number
            self._last_number = int(polygons.patch_numbers[-1])
            self._waiting.append(polygons)
            self._vertices += shapely.get_num_coordinates(polygons.geometries).sum()
            if self._vertices > _BATCH_VERTICES:
                self._write_waiting()

    def finish(self) -> None:
        self._write_waiting()
        shutil.copyfile(self._draft, self.path)  # Moved, it would keep a temporary file's permissions.

    def close(self) -> None:
        self._shelf.close()
        self._scratch.cleanup()

    def _write_waiting(self) -> None:
        import pyogrio.raw
        from pyogrio.errors import DataLayerError, DataSourceError

        # An empty entry gives the layer its columns even when there is no patch at all.
        batch = [Polygons(np.empty(0, object), np.empty(0, np.int64), 0, np.empty((0, 3))), *self._waiting]
        self._waiting, self._vertices = [], 0
        geometries, numbers, class_ids, sums = zip(*batch, strict=True)
        pixels, areas_m2, confidence = np.concatenate(sums).T
        names = self._names[np.repeat(class_ids, [len(each) for each in numbers])]
        columns = [
            np.concatenate(numbers),
            names,
            pixels.astype(np.int64),
            areas_m2,
            (confidence / pixels / 100).round(3),
        ]
        to_map = np.reshape(self._grid.transform[:6], (2, 3))
        placed = shapely.transform(
            np.concatenate(geometries),
            lambda xy: xy[:, :1] * to_map[:, 0] + xy[:, 1:] * to_map[:, 1] + to_map[:, 2],
        )
        try:
            with quietly_unreferenced():
                pyogrio.raw.write(
                    str(self._draft),
                    shapely.to_wkb(placed),
                    columns,
                    _FIELDS,
                    layer="patches",
                    driver="GPKG",
                    geometry_type="Polygon",
                    crs=self._grid.crs.to_wkt() if self._grid.crs else None,
                    append=self._draft.exists(),
                    dataset_options={"VERSION": "1.2"},  # Older QGIS warns about newer versions.
                )
        except (DataLayerError, DataSourceError) as error:
            raise InputError(
                f"{self.path.name} cannot be written ({error}). Free some disk space, or choose another -o."
            ) from error

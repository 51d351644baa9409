"""One mosaic's choices and results. They live on disk, so every tab and every run of the app agrees."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from agriseg.app.workspace import Workspace, everything_in
from agriseg.errors import InputError
from agriseg.field.prescribe import DEFAULT_BUFFER_M
from agriseg.field.rasters import CLASSES_FILE
from agriseg.field.summary import SUMMARY_FILE, ClassFigures
from agriseg.jobs.outputs import whole
from agriseg.jobs.resume import Stamps, file_stamp
from agriseg.models.model import BUNDLED

STAMP_FILE = ".made-with"
Point = tuple[float, float]
"""A column and a row of the mosaic."""


class PlotGrid(BaseModel):
    corners: list[Point]
    rows: int = 4
    columns: int = 4
    gap_percent: float = 10


class Spray(BaseModel):
    classes: list[str] = ["weed"]
    rate: float = 200
    unit: str = "l/ha"
    cell_m: float = 2
    buffer_m: float = DEFAULT_BUFFER_M
    format: str = "shp"


class Settings(BaseModel):
    """Files are given by their names in the workspace."""

    bands: list[str] | None = None
    gsd_m: float | None = None
    model: str = "weeds"
    start_from: str = "weeds"
    """The last chosen model that was not trained on these outlines."""
    classes: list[str] | None = None
    """Those to outline, if they are not the ones of `start_from`."""
    boundary: str | None = None
    zones: str | None = None
    grid: PlotGrid | None = None
    spray: Spray = Spray()


class MapFigures(BaseModel):
    """What the page shows of summary.json."""

    classes: dict[str, ClassFigures]
    background: list[str]
    model: dict[str, object]
    notes: list[str]


def version(*things: object) -> str:
    """A short text that changes with any of these values, or with the files among them and their sidecars."""
    stamps, facts = Stamps(), list(things)
    for place, thing in enumerate(things):
        if isinstance(thing, Path):
            facts[place] = [_portable(stamp) for stamp in stamps.of(thing) or ()]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


def _portable(stamp: Any) -> object:
    """A file's size and date, which stay the same when the folder is moved."""
    return stamp[1:3]


def recent_mosaics(workspace: Workspace) -> list[str]:
    """The names of those that were worked on and are still there, the latest first."""
    fields = workspace.result("fields")
    saved = (path for path in everything_in(fields) if path.name in ("settings.json", "outlines.gpkg"))
    names = {path.parent.relative_to(fields).as_posix() for path in saved}
    present = [name for name in names if (workspace.root / name).is_file()]
    return sorted(present, key=lambda name: -(fields / name).stat().st_mtime)


@dataclass(frozen=True)
class Project:
    workspace: Workspace
    name: str

    @property
    def mosaic(self) -> Path:
        return self.workspace.input(self.name)

    def file(self, *parts: str) -> Path:
        return self.workspace.result("fields", self.name, *parts)

    def settings(self) -> Settings:
        path = self.file("settings.json")
        try:
            return Settings.model_validate_json(path.read_bytes()) if path.exists() else Settings()
        except ValidationError as error:
            raise InputError(f"{path}: it is damaged. Delete it; outlines and maps are kept.") from error

    def change(self, **choices: object) -> None:
        settings = self.settings().model_copy(update=choices)
        with whole(self.file("settings.json")) as draft:
            draft.write_text(settings.model_dump_json(indent=2), "utf-8")

    def model(self, name: str) -> str | Path:
        return name if name in BUNDLED else self.workspace.input(name)

    def own_models(self) -> list[str]:
        """Those trained on this mosaic's outlines, the newest last."""
        found = sorted(self.file("models").glob("*.agriseg"), key=lambda path: (len(path.name), path.name))
        return [self.workspace.name(path) for path in found]

    def map_options(self) -> dict[str, Any]:
        """For `map_field`."""
        chosen = self.settings()
        return {
            "model": self.model(chosen.model),
            "bands": chosen.bands,
            "gsd_m": chosen.gsd_m,
            "zones": chosen.zones and self.workspace.input(chosen.zones),
            "boundary": chosen.boundary and self.workspace.input(chosen.boundary),
        }

    def stamp(self) -> str:
        """Recognises a map of this mosaic with the present choices."""
        return self._mosaic_stamp() + version(self.mosaic, *self.map_options().values())

    def is_map_current(self) -> bool:
        try:
            return self.file("map", STAMP_FILE).read_text("utf-8") == self.stamp()
        except InputError, OSError:
            return False

    def figures(self) -> MapFigures | None:
        """None until there is a whole map of this mosaic, and not of an earlier one by its name."""
        try:
            figures = MapFigures.model_validate_json(self.file("map", SUMMARY_FILE).read_bytes())
            is_own = self.file("map", STAMP_FILE).read_text("utf-8").startswith(self._mosaic_stamp())
        except OSError, ValidationError:
            return None
        return figures if is_own and self.file("map", CLASSES_FILE).is_file() else None

    def _mosaic_stamp(self) -> str:
        """Without sidecars, since a GIS writes one on merely showing the mosaic."""
        return version(_portable(file_stamp(self.mosaic)))

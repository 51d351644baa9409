"""A map's figures: gathered block by block, returned to Python, and kept as summary.json."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from agriseg.errors import MALFORMED
from agriseg.field.rows import RowFigures
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import NODATA
from agriseg.imagery.units import M2_PER_HA
from agriseg.models.card import Card
from agriseg.models.windows import Block

BOUNDARY_FILE = "mapped-within.geojson"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
ZONES_FILE = "zones.csv"


@dataclass(frozen=True)
class ClassFigures:
    """`share` is of the mapped ground. Background classes have no `patches`; absent ones, no `confidence`."""

    id: int
    pixels: int
    area_ha: float | None
    share: float
    patches: int | None
    confidence: float | None


@dataclass(frozen=True)
class FieldMap:
    """One raster's result. All but `folder` is in its summary.json."""

    folder: Path
    source: str
    source_id: str
    made_from: str | None
    """A fingerprint of the input, model and options. None if a change to the input could not be noticed."""
    date: str | None
    date_source: str | None
    """The day of the flight, and where it was found."""
    width: int
    height: int
    crs: str | None
    gsd_m: float | None
    valid_pixels: int
    valid_area_ha: float | None
    classes: dict[str, ClassFigures]
    background: list[str]
    rows: RowFigures | None
    """None if the model does not go by crop rows."""
    model: dict[str, object]
    bands: dict[str, str]
    """Where in the input each band that the model saw comes from."""
    divisors: dict[str, float]
    """What each band's values were divided by."""
    indices: dict[str, str]
    """Whether each vegetation index comes from reflectance or from raw counts."""
    notes: list[str]
    files: list[str]

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE


class ClassTally:
    """Pixels, true ground area and confidence of each class."""

    def __init__(self, grid: Grid, card: Card) -> None:
        self._grid, self._card = grid, card
        self._pixels = np.zeros(len(card.classes), np.int64)
        self._areas_m2, self._confidence = np.zeros((2, len(card.classes)))

    def add(self, block: Block) -> None:
        if block.classes.min() == NODATA:
            return
        for class_id in range(len(self._pixels)):
            chosen = block.classes == class_id
            if pixels := np.count_nonzero(chosen):
                self._pixels[class_id] += pixels
                self._areas_m2[class_id] += self._grid.area_m2(block.window, chosen) or 0
                self._confidence[class_id] += cv2.sumElems(block.confidence * chosen.view(np.uint8))[0]

    @property
    def valid_pixels(self) -> int:
        return int(self._pixels.sum())

    @property
    def valid_area_ha(self) -> float | None:
        return self._hectares(self._areas_m2.sum())

    def figures(self, patch_counts: Mapping[int, int]) -> dict[str, ClassFigures]:
        sizes = self._areas_m2 if self._areas_m2.any() else self._pixels
        return {
            name: ClassFigures(
                id=number,
                pixels=int(pixels),
                area_ha=self._hectares(self._areas_m2[number]),
                share=float(sizes[number] / sizes.sum()),
                patches=None if name in self._card.background else patch_counts.get(number, 0),
                confidence=round(float(self._confidence[number] / pixels / 100), 3) if pixels else None,
            )
            for number, (name, pixels) in enumerate(zip(self._card.classes, self._pixels, strict=True))
        }

    def _hectares(self, area_m2: float) -> float | None:
        return None if self._grid.gsd_m is None else float(f"{area_m2 / M2_PER_HA:.12g}")


def write_summary(path: Path, result: FieldMap) -> None:
    content = {key: value for key, value in asdict(result).items() if key != "folder"}
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def current_result(folder: Path, made_from: str | None) -> FieldMap | None:
    """The result in `folder`, if it has this fingerprint and its files are as they were written."""
    try:
        content = json.loads((folder / SUMMARY_FILE).read_bytes())
        if made_from is None or content["made_from"] != made_from:
            return None
        finished = (folder / SUMMARY_FILE).stat().st_mtime_ns  # The summary is written last.
        files = [(folder / name).stat() for name in content["files"]]
        if not all(file.st_size and file.st_mtime_ns <= finished for file in files):
            return None
        classes = {name: ClassFigures(**figures) for name, figures in content["classes"].items()}
        rows = content["rows"] and RowFigures(**content["rows"])
        return FieldMap(folder, **content | {"classes": classes, "rows": rows})
    except MALFORMED:
        return None


def recorded_result(folder: Path) -> tuple[str | None, list[str]]:
    """The source id and the files of the result in `folder`; (None, []) if it holds no readable one."""
    try:
        content = json.loads((folder / SUMMARY_FILE).read_bytes())
        return str(content["source_id"]), [str(name) for name in content["files"]]
    except MALFORMED:
        return None, []

"""What `measure` gives: typed results, their two tables and the report."""

import os
from collections import Counter
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from statistics import median
from urllib.parse import quote

from agriseg.jobs.batch import Failure
from agriseg.leaf.traits import Leaf
from agriseg.reports.page import write_page
from agriseg.reports.tables import write_csv

LEAVES_CSV, PHOTOS_CSV, REPORT = "leaves.csv", "photos.csv", "report.html"
MASKS, PREVIEWS = "masks", "previews"
LEAF_COLUMNS = ("photo", *(field.name for field in fields(Leaf)), "taken", "mask")
PHOTO_COLUMNS = (
    "photo",
    "leaf_count",
    "whole_leaf_count",
    "projected_area_px",
    "projected_area_cm2",
    "scale_source",
    "no_scale_reason",
    "width_px",
    "height_px",
    "taken",
    "mask",
)
_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True, slots=True)
class MeasuredPhoto:
    """`photo` is a path below the inputs' common parent; `mask` and `preview`, below the output folder."""

    photo: str
    source: Path
    mask: str
    preview: str
    height_px: int
    width_px: int
    taken: datetime | None
    scale_source: str | None
    no_scale_reason: str | None
    leaves: tuple[Leaf, ...]

    @property
    def leaf_count(self) -> int:
        return len(self.leaves)

    @property
    def whole_leaf_count(self) -> int:
        return sum(leaf.is_whole for leaf in self.leaves)

    @property
    def projected_area_px(self) -> int:
        return sum(leaf.area_px for leaf in self.leaves)

    @property
    def projected_area_cm2(self) -> float | None:
        """All visible tissue. It is unknown if any leaf's area is."""
        return None if self.no_scale_reason else sum(leaf.area_cm2 or 0.0 for leaf in self.leaves)

    @property
    def preview_url(self) -> str:
        return quote(os.fsencode(self.preview))

    @property
    def concerns(self) -> list[str]:
        """Why someone should look at this photo."""
        flags = Counter(flag.replace("_", " ") for leaf in self.leaves for flag in leaf.flags)
        return [f"{count} {flag}" for flag, count in flags.items()] if self.leaves else ["no leaf"]


@dataclass(frozen=True)
class LeafMeasurements:
    """The photos that were measured into the folder `output`, and those that could not be read.

    `skipped` counts the photos that an earlier run had already measured.
    """

    output: Path
    photos: list[MeasuredPhoto]
    failures: list[Failure]
    skipped: int = 0

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for photo in self.photos for leaf in photo.leaves]

    @property
    def table(self) -> Path:
        return self.output / LEAVES_CSV

    @property
    def report(self) -> Path:
        return self.output / REPORT

    @property
    def missing_scales(self) -> Counter[str]:
        """How many photos lack cm², for each reason."""
        return Counter(photo.no_scale_reason for photo in self.photos if photo.no_scale_reason)


def write_leaves_csv(path: Path, photos: list[MeasuredPhoto]) -> None:
    rows = (
        {name: _plain(getattr(leaf if hasattr(leaf, name) else photo, name)) for name in LEAF_COLUMNS}
        for photo in photos
        for leaf in photo.leaves
    )
    write_csv(path, LEAF_COLUMNS, rows)


def write_photos_csv(path: Path, photos: list[MeasuredPhoto]) -> None:
    rows = ({name: _plain(getattr(photo, name)) for name in PHOTO_COLUMNS} for photo in photos)
    write_csv(path, PHOTO_COLUMNS, rows)


def write_report(path: Path, results: LeafMeasurements, model_name: str) -> None:
    leaves = results.leaves
    whole_cm2 = [leaf.area_cm2 for leaf in leaves if leaf.is_whole and leaf.area_cm2]
    scaled = any(leaf.area_cm2 for leaf in leaves)
    # Where no photo has a scale, its absence singles none out.
    flagged = {
        photo.photo for photo in results.photos if photo.concerns or (scaled and photo.no_scale_reason)
    }
    write_page(
        path,
        "leaves.html",
        model=model_name,
        to_check=[photo for photo in results.photos if photo.photo in flagged],
        others=[photo for photo in results.photos if photo.photo not in flagged],
        failures=[
            failure.message.replace(str(failure.path), failure.path.name) for failure in results.failures
        ],
        missing_scales=results.missing_scales,
        scaled=scaled,
        leaf_count=len(leaves),
        whole_count=sum(leaf.is_whole for leaf in leaves),
        median_cm2=median(whole_cm2) if whole_cm2 else None,
    )


def _plain(value: object) -> object:
    match value:
        case float():
            return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        case datetime():
            return value.isoformat()
        case tuple():
            return " ".join(value)
    return value

"""A dataset in figures, and a page of its labels drawn on its images."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.checks import check, class_pixels
from agriseg.datasets.images import spread
from agriseg.datasets.sample import Dataset, Finding, Region
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.bands import RGB, display_bands
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.outputs import whole
from agriseg.jobs.side_by_side import MOST_IMAGES, side_by_side
from agriseg.reports.overlay import overlay_uri
from agriseg.reports.page import write_page
from agriseg.reports.palette import class_colours

_TITLE = b"<title>Labels: "
_MOST_OVERLAYS = 36
_OVERLAY_PX = 512
_GROUND_LEVEL = 110
"""Imagery that is not 8-bit colour is balanced so that its commonest ground is this grey."""


@dataclass(frozen=True)
class ClassShare:
    pixels: int
    share: float | None
    """Of all labelled pixels."""


@dataclass(frozen=True)
class DatasetDescription:
    """`images` counts the usable ones in each part. `problems` are the findings that would stop training."""

    path: str
    format: str
    images: dict[str, int]
    bands: list[str]
    gsd_m: float | None
    classes: dict[str, ClassShare]
    findings: list[Finding]
    page: Path | None = None

    @property
    def problems(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.spoils]


def describe_dataset(dataset: Dataset, output: Path | None = None) -> DatasetDescription:
    found = list(survey(dataset).samples.values())
    pixels = class_pixels(dataset, dataset.every_sample).tolist()
    sizes = [each.gsd_m for each in found if each.gsd_m]
    description = DatasetDescription(
        path=str(dataset.path),
        format=dataset.format,
        images={
            part: sum(each.sample.part == part for each in found) for part in ("train", "validation", "test")
        },
        bands=list(found[0].bands) if found else [],
        gsd_m=float(np.median(sizes)) if sizes else None,
        classes={
            name: ClassShare(count, count / sum(pixels) if any(pixels) else None)
            for name, count in zip(dataset.classes, pixels, strict=True)
        },
        findings=check(dataset),
    )
    if output is None:
        return description
    page = output if output.suffix.lower() in (".html", ".htm") else output / "report.html"
    if page.is_file() and _TITLE not in page.read_bytes():
        raise InputError(f"{page}: this exists, and is not a page of labels. Choose another -o.")
    _write_page(page, dataset, description)
    return replace(description, page=page)


def _write_page(page: Path, dataset: Dataset, description: DatasetDescription) -> None:
    colours = class_colours(dataset.classes)
    regions = _worth_showing(dataset, description)
    with side_by_side(partial(_overlay, dataset), regions, MOST_IMAGES) as pictures, whole(page) as draft:
        write_page(
            draft,
            "dataset.html",
            name=dataset.path.resolve().name,
            dataset=description,
            colours=colours,
            overlays=list(zip(regions, pictures, strict=True)),
        )


def _worth_showing(dataset: Dataset, description: DatasetDescription) -> list[Region]:
    """Images that a finding names, then the fullest example of each class, then an even spread."""
    regions = [r for each in survey(dataset).samples.values() for r in each.regions if r.class_pixels.any()]
    if not regions:
        return []
    messages = " ".join(finding.message for finding in description.findings)
    named = [region for region in regions if region.sample.name in messages][: _MOST_OVERLAYS // 2]
    fullest = [regions[index] for index in np.argmax([r.class_pixels for r in regions], axis=0)[1:]]
    typical = np.median([region.class_pixels.sum() for region in regions])
    others = spread(
        [region for region in regions if region.class_pixels.sum() >= typical / 4], _MOST_OVERLAYS
    )
    return list(dict.fromkeys([*named, *fullest, *others]))[:_MOST_OVERLAYS]


def _overlay(dataset: Dataset, region: Region) -> str:
    window = _closer(region) if survey(dataset).samples[region.sample].is_mosaic else region.window
    with closing(region.sample.open_image()) as image:
        bands = display_bands(image.bands)
        pixels = image.read(window, bands)
    labels = region.sample.read_labels(window)
    scale = _OVERLAY_PX / max(window.height, window.width)
    size = max(1, round(window.width * scale)), max(1, round(window.height * scale))
    planes = [
        cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA) for plane in pixels.values
    ]
    picture = np.dstack(planes).clip(min=0)
    if (pixels.values.dtype != np.uint8 or bands != RGB) and pixels.valid.any():
        picture *= _GROUND_LEVEL / np.maximum(np.median(pixels.values[:, pixels.valid], axis=1), 1e-9)
    classes = _resized(np.where(pixels.valid, labels.classes, np.uint8(NODATA)), size)
    instances = None if labels.instances is None else _resized(labels.instances, size)
    return overlay_uri(picture, classes, dataset.classes, instances)


def _resized(ids: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    return cv2.resize(ids, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _closer(region: Region) -> Window:
    """The part of a mosaic's block with the most labels in it, small enough to show pixel for pixel."""
    row, col, height, width = region.window
    classes = region.sample.read_labels(region.window).classes
    tall, wide = min(height, _OVERLAY_PX), min(width, _OVERLAY_PX)
    parts = [Window(top, left, tall, wide) for top in (0, height - tall) for left in (0, width - wide)]
    best = max(parts, key=lambda part: np.count_nonzero(classes[part.slices] != NODATA))
    return Window(row + best.row, col + best.col, tall, wide)

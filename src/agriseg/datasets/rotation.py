"""Photos with an EXIF rotation, whose labels may have been drawn without it.

Labels belong to the upright photo. A half turn, a mirror or a square photo passes the size check either
way, so there the labels' outlines are compared with the edges of the upright and of the stored picture.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import spread
from agriseg.datasets.layout import some_of
from agriseg.datasets.sample import Dataset, Finding, Sample
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.photo import open_photo
from agriseg.imagery.pixels import Window

_MOST_COMPARED = 20
_SIDE_PX = 256
_CLEARLY_BETTER = 1.6
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_UNDO: dict[int, Callable[[NDArray[Any]], NDArray[Any]]] = {
    2: np.fliplr,
    3: lambda picture: np.rot90(picture, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda picture: np.rot90(picture, 2).T,
    8: lambda picture: np.rot90(picture, -1),
}


def check_rotation(dataset: Dataset) -> Iterator[Finding]:
    photos = [each for each in survey(dataset).samples.values() if each.grid is None]
    photos = spread(photos) if dataset.is_uniform else photos
    rotated = [(each, tag) for each in photos if (tag := _orientation(each.path)) in _UNDO]
    doubtful = [
        (each, tag)
        for each, tag in rotated
        if tag < 5 or each.shape[0] == each.shape[1] or each.sample.label_shape is None
    ]
    for each, tag in spread(doubtful, _MOST_COMPARED):
        if _fits_stored_picture(each.sample, each.path, tag):
            yield Finding(
                "exif_mismatch",
                f"{each.path}: its labels follow the stored pixels, not the photo as viewers show it after "
                "its EXIF rotation. Remove the photo's EXIF orientation tag, or label it again upright.",
                spoils=True,
            )
    if rotated:
        yield Finding(
            "exif_rotated",
            f"{len(rotated)} photo(s) have an EXIF rotation, and their labels are read as drawn on the "
            f"upright photo: {some_of(each.sample.name for each, _ in rotated)}.",
        )


def _orientation(path: Path) -> int:
    if path.suffix.lower() in _SUFFIXES:
        with suppress(InputError):  # What is too large for a photo is read as it is stored.
            return open_photo(path).orientation
    return 1


def _fits_stored_picture(sample: Sample, path: Path, orientation: int) -> bool:
    photo, size = open_photo(path), (_SIDE_PX, _SIDE_PX)
    classes = sample.read_labels(Window(0, 0, photo.height, photo.width)).classes
    outline = _edges(cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST_EXACT)) > 0
    edges = _edges(cv2.resize(photo.rgb(_SIDE_PX), size, interpolation=cv2.INTER_AREA)).max(axis=2)
    return bool(_UNDO[orientation](edges)[outline].sum() > _CLEARLY_BETTER * edges[outline].sum())


def _edges(picture: NDArray[Any]) -> NDArray[Any]:
    return cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))

"""A few test images with their labels, and what each run made of them."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agriseg.datasets.images import spread
from agriseg.datasets.sample import Dataset, Sample
from agriseg.datasets.survey import survey
from agriseg.imagery.bands import RGB, display_bands
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.outputs import whole
from agriseg.models.classify import classify
from agriseg.models.model import Model
from agriseg.studies.parts import ids_among, within
from agriseg.studies.stored import ScoredSet, example_file

SHOWN = 4
SHOWN_PX = 384
_GROUND_LEVEL = 115


def choose_examples(data: Dataset) -> dict[Sample, Window]:
    """Evenly spaced, whatever the networks make of them. Of a mosaic, the middle of a labelled block."""
    chosen = {}
    for sample in spread(data.test, SHOWN):
        found = survey(data).samples[sample]
        chosen[sample] = Window(0, 0, *found.shape)
        if found.is_mosaic and found.regions:
            row, col, height, width = max(found.regions, key=lambda r: r.class_pixels[1:].sum()).window
            tall, wide = min(height, SHOWN_PX), min(width, SHOWN_PX)
            chosen[sample] = Window(row + (height - tall) // 2, col + (width - wide) // 2, tall, wide)
    return chosen


def save_truth(output: Path, test: ScoredSet, data: Dataset, classes: Sequence[str]) -> None:
    """The labels get the ids of the study's `classes`, as the predictions have."""
    ids = np.full(NODATA + 1, NODATA, np.uint8)
    ids[: len(data.classes)] = ids_among(classes, data)
    for number, (sample, window) in enumerate(choose_examples(data).items()):
        with closing(sample.open_image()) as image:
            bands = display_bands(image.bands)
            pixels = image.read(window, bands)
        picture = np.dstack([_small(plane.astype(np.float32), cv2.INTER_AREA) for plane in pixels.values])
        if (pixels.values.dtype != np.uint8 or bands != RGB) and pixels.valid.any():
            picture *= _GROUND_LEVEL / np.maximum(np.median(pixels.values[:, pixels.valid], axis=1), 1e-9)
        _save(example_file(output, test, number, "image"), picture.clip(0, 255))
        labels = np.where(pixels.valid, ids[sample.read_labels(window).classes], np.uint8(NODATA))
        _save(example_file(output, test, number, "labels"), _small(labels))


def save_predictions(folder: Path, test: ScoredSet, data: Dataset, model: Model) -> None:
    for number, (sample, shown) in enumerate(choose_examples(data).items()):
        classes = np.full(shown[2:], NODATA, np.uint8)
        with closing(sample.open_image()) as image:
            for window, part in classify(model, image, []):
                classes[within(window, shown)] = part[within(shown, window)]
        _save(example_file(folder, test, number, "predicted"), _small(classes))


def _small(plane: NDArray[Any], method: int = cv2.INTER_NEAREST_EXACT) -> NDArray[Any]:
    scale = min(1, SHOWN_PX / max(plane.shape))
    return cv2.resize(
        plane, [max(1, round(side * scale)) for side in plane.shape[::-1]], interpolation=method
    )


def _save(path: Path, picture: NDArray[Any]) -> None:
    with whole(path) as draft:
        Image.fromarray(picture.astype(np.uint8)).save(draft, compress_level=1)

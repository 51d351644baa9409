"""The class of every pixel of any image: a photo seen whole, or anything else by window."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Imagery, Window, tile
from agriseg.models.model import Model, Planes
from agriseg.models.photos import PhotoScores, segment_pixels
from agriseg.models.scores import best_class
from agriseg.models.windows import Segmentation

LARGEST_PHOTO_PIXELS = 260_000_000


def classify(model: Model, imagery: Imagery, notes: list[str]) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
    """Yield parts that cover the image once, with NODATA outside it. Remarks are added to `notes`."""
    if model.card.photo_side_px:
        yield from photo_classes(*see_whole(model, imagery))
        return
    with _bounded_cache(imagery):
        segmentation = Segmentation(model, imagery)
        notes += segmentation.notes
        for block in segmentation.blocks():
            yield block.window, block.classes


def see_whole(model: Model, imagery: Imagery) -> tuple[PhotoScores, NDArray[np.bool_]]:
    """What a model sees in an image taken as one photo, and the image's valid pixels."""
    if imagery.height * imagery.width > LARGEST_PHOTO_PIXELS:
        raise InputError(
            f"{imagery.path}: the model {model.name} is for photos, of up to "
            f"{LARGEST_PHOTO_PIXELS // 10**6} megapixels. Reduce the image, or use a model for mosaics."
        )
    bands = model.bands_in(imagery)
    pixels = imagery.read(Window(0, 0, imagery.height, imagery.width), bands)
    return segment_pixels(model, imagery.path, pixels, bands), pixels.valid


def photo_classes(
    scores: PhotoScores, valid: NDArray[np.bool_]
) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
    """As `classify`, from what `see_whole` gave."""
    for window in tile(valid.shape[0], valid.shape[1], 2048):
        classes = best_class(_enlarged(scores.logits, valid.shape, window))[0]
        yield window, np.where(valid[window.slices], classes, np.uint8(NODATA))


def _enlarged(logits: Planes, shape: tuple[int, ...], window: Window) -> Planes:
    """One window of the logits as if they were resized to the image, so that memory stays small."""
    down, across = logits.shape[1] / shape[0], logits.shape[2] / shape[1]
    to_logits = np.array(
        [[across, 0, (window.col + 0.5) * across - 0.5], [0, down, (window.row + 0.5) * down - 0.5]]
    )
    size, flags = (window.width, window.height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    planes = [
        cv2.warpAffine(p, to_logits, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) for p in logits
    ]
    return np.asarray(planes, np.float32)


def _bounded_cache(imagery: Imagery) -> AbstractContextManager[None]:
    if imagery.height * imagery.width < 4096**2 or not hasattr(imagery, "cache_bytes"):
        return nullcontext()
    from agriseg.imagery.gdal import block_cache

    return block_cache(imagery.cache_bytes)

"""Segment a photo whole, at the size that the model trained on."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.imagery.url import Location
from agriseg.models.card import Card
from agriseg.models.instances import split_leaves
from agriseg.models.model import Model, Planes
from agriseg.models.prepare import network_input, padded, photo_shrink, rescale, shrunk
from agriseg.models.scaling import band_divisors
from agriseg.models.scores import best_class, enlarge, sigmoid

LARGEST_SIDE_PX = 1024


@dataclass(frozen=True)
class PhotoScores:
    """What the network sees in a photo, at its working size (h, w). `logits` is (K, h, w)."""

    logits: Planes
    leaf_probability: NDArray[np.float32]
    classes: NDArray[np.uint8]
    instances: NDArray[np.int32]
    target_probability: NDArray[np.float32] | None


def working_size(card: Card, height: int, width: int) -> tuple[int, int]:
    """The size at which a model sees a photo."""
    side_px = card.photo_side_px or min(LARGEST_SIDE_PX, (height * width) ** 0.5)
    return shrunk(height, width, photo_shrink(height, width, side_px))


def segment_photo(model: Model, rgb: NDArray[np.uint8], *, alone: bool = True) -> PhotoScores:
    """Run a model on an upright photo (H, W, 3). With `alone=False` it uses one core."""
    seen = working_size(model.card, rgb.shape[0], rgb.shape[1])
    while (
        rgb.shape[0] >= 2 * seen[0] and rgb.shape[1] >= 2 * seen[1]
    ):  # Halving 8-bit values is much cheaper.
        half = rgb.shape[1] // 2, rgb.shape[0] // 2
        rgb = np.asarray(cv2.resize(rgb, half, interpolation=cv2.INTER_AREA), np.uint8)
    bands = model.usable_bands(RGB, model.path)
    pixels = Pixels(np.stack([rgb[:, :, RGB.index(band)] for band in bands]), np.ones(rgb.shape[:2], bool))
    return segment_pixels(model, Path("The photo"), pixels, bands, alone=alone)


def segment_pixels(
    model: Model, source: Location, pixels: Pixels, bands: tuple[str, ...], *, alone: bool = True
) -> PhotoScores:
    """Run a model on a whole image that holds its `bands`."""
    card = model.card
    seen = working_size(card, *pixels.valid.shape)
    divisors = list(band_divisors(card.scaling, ArrayImagery(source, bands, pixels), bands).values())
    image = network_input(rescale(pixels, divisors, seen), bands, padded(seen, card.size_multiple))
    outputs = {
        name: np.stack([enlarge(plane, card.outputs[name], seen, seen) for plane in output])
        for name, output in model.run(
            image, bands, [n for n in card.outputs if n != "gates"], alone=alone
        ).items()
    }
    return _decode(card, outputs)


def _decode(card: Card, outputs: dict[str, Planes]) -> PhotoScores:
    logits = outputs["logits"]
    classes, highest = best_class(logits)
    odds = np.exp(logits - highest)
    leaf = odds[~card.is_background].sum(axis=0) / odds.sum(axis=0)
    target = sigmoid(outputs["target"][0]) if "target" in outputs else None
    return PhotoScores(logits, leaf, classes, split_leaves(leaf > 0.5, outputs.get("instances")), target)

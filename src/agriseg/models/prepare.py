"""From band values to network input. Training and prediction both come through here."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Imagery, Pixels
from agriseg.models.card import Card

IMAGENET = {"red": (0.485, 0.229), "green": (0.456, 0.224), "blue": (0.406, 0.225)}
"""Mean and standard deviation. Other bands take red's."""
BRIGHTEST = 4.0
"""Glints are cut off here, so that one cannot swamp its surroundings."""


def resize(
    plane: NDArray[np.float32], size: tuple[int, int], out: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    """Bring a map (H, W) to `size` (height, width): by averaging when smaller, else bilinearly."""
    if plane.shape == size and out is None:
        return plane
    method = cv2.INTER_AREA if size[0] * size[1] < plane.size else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(plane, size[::-1], out, interpolation=method), np.float32)


def shrunk(height: int, width: int, shrink: tuple[float, float]) -> tuple[int, int]:
    return max(1, round(height / shrink[0])), max(1, round(width / shrink[1]))


def ground_shrink(card: Card, imagery: Imagery) -> tuple[float, float]:
    """How many rows and columns of the image make one pixel for the network. In degrees the two differ."""
    if card.gsd_m is None or imagery.gsd_m is None:
        return 1.0, 1.0
    grid = getattr(imagery, "grid", None)
    tall, wide = (grid and grid.pixel_sides_m) or (imagery.gsd_m, imagery.gsd_m)
    return card.gsd_m / tall, card.gsd_m / wide


def photo_shrink(height: int, width: int, side_px: float) -> tuple[float, float]:
    """The factors that give a photo the area of a square of `side_px`."""
    shrink = math.sqrt(height * width) / side_px
    return shrink, shrink


def rescale(pixels: Pixels, divisors: Sequence[float], size: tuple[int, int]) -> Pixels:
    """Divide each band by its divisor, and average the valid pixels onto a grid of `size`."""
    values = np.empty((len(divisors), *size), np.float32)
    valid, cover = pixels.valid, None
    if valid.shape != size and valid.all():
        valid = np.ones(size, bool)
    elif valid.shape != size:
        cover = resize(valid.astype(np.float32), size)
        valid = cover > 1e-3
        np.maximum(cover, 1e-3, out=cover)
    for plane, band, divisor in zip(values, pixels.values, divisors, strict=True):
        if band.shape == size:
            plane[:] = band
        elif cover is None:
            resize(band.astype(np.float32), size, plane)
        else:
            resize(np.multiply(band, pixels.valid, dtype=np.float32), size, plane)
            plane /= cover
        np.clip(plane, 0, BRIGHTEST * divisor, out=plane)
        plane *= 1 / divisor
    return Pixels(values, valid)


def network_input(rescaled: Pixels, bands: Sequence[str], size: tuple[int, int]) -> NDArray[np.float32]:
    """Standardise rescaled pixels and pad them to `size`. Padding and invalid pixels are 0."""
    height, width = rescaled.valid.shape
    image = np.zeros((len(bands), *size), np.float32)
    for plane, values, band in zip(image[:, :height, :width], rescaled.values, bands, strict=True):
        mean, deviation = IMAGENET.get(band, IMAGENET["red"])
        np.subtract(values, mean, out=plane)
        plane *= 1 / deviation
    if not rescaled.valid.all():
        np.copyto(image[:, :height, :width], 0, where=~rescaled.valid)
    return image


def prepared(
    pixels: Pixels,
    divisors: Sequence[float],
    bands: Sequence[str],
    seen: tuple[int, int],
    size: tuple[int, int],
) -> Pixels:
    """`rescale` to `seen`, then `network_input`, with which of its pixels are valid."""
    height, width = seen
    padding = (0, size[0] - height), (0, size[1] - width)
    if pixels.values.dtype != np.uint8 or pixels.valid.shape != seen:
        rescaled = rescale(pixels, divisors, seen)
        return Pixels(network_input(rescaled, bands, size), np.pad(rescaled.valid, padding))
    # Bytes at their own size need only look up what becomes of each value.
    levels = Pixels(np.tile(np.arange(256), (len(bands), 1, 1)), np.ones((1, 256), bool))
    tables = network_input(rescale(levels, divisors, (1, 256)), bands, (1, 256))
    image, valid = np.empty((len(bands), *size), np.float32), np.pad(pixels.valid, padding)
    for plane, values, table in zip(image, pixels.values, tables, strict=True):
        cv2.LUT(values, table, plane[:height, :width])
    if not valid.all():
        np.copyto(image, 0, where=~valid)
    return Pixels(image, valid)


def padded(size: tuple[int, int], multiple: int) -> tuple[int, int]:
    return -(-size[0] // multiple) * multiple, -(-size[1] // multiple) * multiple

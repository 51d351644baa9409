"""Noise fields and colour helpers for generated scenes. Pictures are float32 RGB from 0 to 1."""

import colorsys
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
"""OpenCV's annotations do not keep dtypes, so docstrings give them."""

Span = tuple[float, float]


def noise(rng: Generator, shape: Sequence[int], cell_px: float) -> Array:
    """A smooth float32 field (H, W) with mean 0, deviation near 1, and bumps about `cell_px` across."""
    height, width = shape[:2]
    if cell_px <= 1:
        return rng.standard_normal((height, width), dtype=np.float32)
    coarse = rng.standard_normal((int(height / cell_px) + 2, int(width / cell_px) + 2), dtype=np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def fractal_noise(rng: Generator, shape: Sequence[int], cell_px: float, roughness: float = 0.55) -> Array:
    """Like `noise`, with finer and finer detail, each octave `roughness` times as strong as the last."""
    octaves = max(1, int(math.log(max(cell_px, 1), 2.3)))
    field, variance = np.zeros((1, 1), np.float32), 0.0
    for octave in range(octaves):
        cell = cell_px / 2.3**octave
        rows, cols = int(shape[0] / cell) + 2, int(shape[1] / cell) + 2
        field = cv2.resize(field, (cols, rows), interpolation=cv2.INTER_CUBIC).astype(np.float32)
        field += roughness**octave * rng.standard_normal((rows, cols), dtype=np.float32)
        variance += roughness ** (2 * octave)
    return cv2.resize(field / math.sqrt(variance), (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def blur(picture: Array, sigma_px: float) -> Array:
    """Gaussian blur; a wide one is done at reduced size."""
    if sigma_px < 0.3:
        return picture
    if sigma_px < 4:
        size = 2 * math.ceil(2.5 * sigma_px) + 1
        return cv2.GaussianBlur(picture, (size, size), sigma_px)
    height, width = picture.shape[:2]
    step = int(sigma_px / 2)
    small = cv2.resize(picture, (width // step + 1, height // step + 1), interpolation=cv2.INTER_AREA)
    return cv2.resize(blur(small, sigma_px / step), (width, height))


def shifted(layer: Array, cols: float, rows: float, border: int = cv2.BORDER_REFLECT) -> Array:
    return cv2.warpAffine(layer, np.array([[1, 0, cols], [0, 1, rows]]), layer.shape[::-1], borderMode=border)


def through_jpeg(bgr: Array, quality: int) -> Array:
    """A uint8 picture (H, W, 3), blue first, after it has been saved as JPEG."""
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def ramp(field: Array, low: float, high: float) -> Array:
    """0 below `low`, 1 above `high`, linear between."""
    return np.asarray(np.clip((field - low) / (high - low), 0, 1))


def fill(shape: Sequence[int], rgb: Array) -> Array:
    """A picture (H, W, 3) of one colour."""
    return cv2.merge([np.full(tuple(shape[:2]), value, np.float32) for value in rgb])


def shade(picture: Array, gain: Array) -> Array:
    """Multiply a picture by a field (H, W); several times faster than broadcasting."""
    return cv2.multiply(picture, cv2.cvtColor(gain.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB))


def mix(below: Array, above: Array, weight: Array) -> Array:
    """Cover a picture with another, or with one colour, by `weight` (H, W) from 0 to 1."""
    weight = weight.astype(np.float32, copy=False)
    return cv2.blendLinear(below, fill(below.shape, above) if above.ndim == 1 else above, 1 - weight, weight)


def colour(rng: Generator, hue_deg: Span, saturation: Span, value: Span) -> Array:
    """A random RGB colour from a box in HSV."""
    hsv = rng.uniform(*hue_deg) / 360 % 1, rng.uniform(*saturation), rng.uniform(*value)
    return np.array(colorsys.hsv_to_rgb(*hsv), np.float32)


def to_bytes(picture: Array) -> Array:
    return cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255)


def to_floats(picture: Array) -> Array:
    return np.multiply(picture, 1 / 255, dtype=np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def pick[Option](rng: Generator, options: Sequence[Option], weights: Sequence[float] | None = None) -> Option:
    shares = None if weights is None else np.divide(weights, sum(weights))
    return options[rng.choice(len(options), p=shares)]


def coverage(
    shape: Sequence[int], polygons: Sequence[Array] = (), lines: Sequence[tuple[Array, float]] = ()
) -> Array:
    """The share of each pixel (H, W) that polygons and (path, width) lines cover. Points are x + iy.

    Drawn at twice the size, because OpenCV's own smoothing fattens shapes.
    """
    large = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)

    def fixed_point(points: Array) -> Array:
        pairs = np.ascontiguousarray(points, np.complex128).view(np.float64).reshape(-1, 2)
        return (pairs * 16 + 4).astype(np.int32)

    for polygon in polygons:
        cv2.fillPoly(large, [fixed_point(polygon)], 255, shift=3)
    for path, width_px in lines:
        cv2.polylines(large, [fixed_point(path)], False, 255, max(1, round(2 * width_px)), shift=3)
    return to_floats(cv2.resize(large, (shape[1], shape[0]), interpolation=cv2.INTER_AREA))


def wobble(rng: Generator, count: int, bumps: int) -> Array:
    """`count` smooth random values around a closed loop, with deviation near 1."""
    weights = (rng.normal(size=bumps) + 1j * rng.normal(size=bumps)) / np.sqrt(np.arange(1, bumps + 1))
    values = np.fft.irfft(np.concatenate([[0], weights]), count)
    return np.asarray(values / values.std())


def blob(rng: Generator, centre: complex, radius_px: float, roughness: float) -> Array:
    """The outline (x + iy) of a roundish spot."""
    circle = np.exp(2j * np.pi * np.arange(40) / 40)
    return np.asarray(centre + radius_px * circle * np.exp(roughness * wobble(rng, 40, 7)))


def direction(rng: Generator) -> complex:
    """A random unit vector x + iy."""
    return complex(np.exp(2j * np.pi * rng.random()))

"""Changes of contrast, hue and saturation, as MSFUnet's recipe makes them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import Pixels
from agriseg.models.prepare import BRIGHTEST
from agriseg.training.recipe import Recipe


def recolour(pixels: Pixels, bands: Sequence[str], recipe: Recipe, random: np.random.Generator) -> Pixels:
    values = pixels.values
    if recipe.contrast and pixels.valid.any():
        factor = math.exp(random.uniform(-1, 1) * recipe.contrast)
        mean = values.mean(0)[pixels.valid].mean()
        values = np.clip(mean + factor * (values - mean), 0, BRIGHTEST)
    if (recipe.hue or recipe.saturation) and set(RGB) <= set(bands):
        colours, values = [bands.index(band) for band in RGB], values.copy()
        hue_gain, saturation_gain = 1 + random.uniform(-1, 1, 2) * [recipe.hue, recipe.saturation]
        values[colours] = _tinted(values[colours], hue_gain, saturation_gain)
    return Pixels(values, pixels.valid)


def _tinted(rgb: NDArray[np.float32], hue_gain: float, saturation_gain: float) -> NDArray[np.float32]:
    hsv = np.asarray(cv2.cvtColor(np.dstack(list(rgb)), cv2.COLOR_RGB2HSV), np.float32)
    hsv[..., 0] = hsv[..., 0] * float(hue_gain) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * float(saturation_gain), 1)
    return np.moveaxis(np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.float32), 2, 0)

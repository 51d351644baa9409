"""Row crops seen from above, with exact truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.simulation.field_plants import SOIL, Stand, draw_canopy
from agriseg.simulation.field_soil import Ground, draw_soil
from agriseg.simulation.field_stands import infest, random_sowing, sow
from agriseg.simulation.texture import direction, log_uniform, shifted

BANDS = ("blue", "green", "red", "rededge", "nir")
CLASSES = ("soil", "crop", "weed")


@dataclass(frozen=True)
class FieldScene:
    """Reflectance (H, W, 5) in the order of BANDS, and each pixel's share of crop and of weed (H, W, 2)."""

    reflectance: NDArray[np.float32]
    cover: NDArray[np.float32]
    gsd_m: float

    def classes(self, smoothing_px: float = 0.0, least_cover: float = 0.5) -> NDArray[np.uint8]:
        """Ids of CLASSES. Smoothing and a lower `least_cover` outline whole plants, not single leaves."""
        cover = cv2.GaussianBlur(self.cover, (0, 0), smoothing_px) if smoothing_px else self.cover
        crop, weed = cover[..., 0], cover[..., 1]
        return np.where(crop + weed >= least_cover, 1 + (weed > crop), SOIL).astype(np.uint8)


def simulate_field(rng: np.random.Generator, height: int, width: int, gsd_m: float = 0.01) -> FieldScene:
    """A random field: any row crop or none, from weed-free to overgrown, on any soil and in any light."""
    ground = Ground(height, width, gsd_m, rng.uniform(0, 2 * np.pi), rng.laplace(0, 0.004))
    soil = _soil_colour(rng)
    leaf = _leaf_colour(rng, soil)
    sown = rng.random() < (0.9 if ground.is_close_up else 0.75)
    stands = [sow(rng, ground, random_sowing(rng, ground), _vary(rng, leaf))] if sown else []
    pressure = log_uniform(rng, 0.035 if ground.is_close_up else 0.012, 0.6 if sown else 1.2)
    weed_species = rng.choice(5, p=(0.08, 0.17, 0.3, 0.25, 0.2) if sown else (0.25, 0.2, 0.2, 0.2, 0.15))
    for _ in range(weed_species):
        stands.append(infest(rng, ground, pressure * rng.uniform(0.2, 1), _vary(rng, leaf)))
    mulched = rng.random() < (0.15 if sown else 0.5)
    straw_per_m2 = log_uniform(rng, 100, 1500) if mulched else log_uniform(rng, 0.2, 30)
    shade = rng.uniform(0.3, 0.85) if rng.random() < 0.5 else rng.uniform(0, 0.2)
    scene = render_field(rng, ground, stands, soil, straw_per_m2, shade)
    if rng.random() < 0.08:  # A tree's shadow.
        scene.reflectance[ground.noise(rng, rng.uniform(0.4, 2)) > 0.5] *= rng.uniform(0.3, 0.7)
    return scene


def render_field(
    rng: np.random.Generator,
    ground: Ground,
    stands: Sequence[Stand],
    soil_colour: NDArray[np.float64],
    straw_per_m2: float,
    shade: float,
) -> FieldScene:
    """Draw these plants on their soil. `shade` is the share of light that a shadow takes away."""
    sun = direction(rng)
    canopy = draw_canopy(rng, stands, ground.height, ground.width, ground.gsd_m)
    reflectance = draw_soil(rng, ground, soil_colour, straw_per_m2, sun)
    cover = np.ascontiguousarray(canopy.cover)
    leaf_share = cover[..., 0] + cover[..., 1]
    reflectance *= 1 - leaf_share[..., None]
    reflectance += _curved(rng, ground, canopy.reflectance)

    # Leaves pass on much infrared, so shadows are weakest there; skylight makes them bluish.
    depth = shade * np.array([rng.uniform(0.85, 1), 0.97, 1, 0.92, rng.uniform(0.7, 0.95)], np.float32)
    shadows = _shadows(canopy.height_m, sun * rng.uniform(0.4, 1.5) / ground.gsd_m)
    reflectance *= 1 - (shadows * (1 - 0.4 * leaf_share))[..., None] * depth
    return FieldScene(np.maximum(reflectance, 0.002), cover, ground.gsd_m)


def _curved(rng: np.random.Generator, ground: Ground, leaves: NDArray[np.float32]) -> NDArray[np.float32]:
    """Leaves arch and crinkle: their brightness varies, and the parts that face the sun glint white."""
    arching = ground.noise(rng, 0.045)
    shading = arching * rng.uniform(0.03, 0.22) + ground.noise(rng, 0.012) * rng.uniform(0.02, 0.1)
    glint = np.maximum(arching - 0.6, 0) * rng.uniform(0, 0.45)
    green = leaves[..., 1:2]
    return np.asarray(leaves * np.exp(shading)[..., None] + green * glint[..., None], np.float32)


def _shadows(height_m: NDArray[np.float32], shift_px_per_m: complex) -> NDArray[np.float32]:
    """Where higher leaves hide the sun, from 0 to 1. The canopy is cut into a few layers, each cast whole."""
    shadows = np.zeros_like(height_m)
    levels_m = np.linspace(0.1, 1.01, 4) * float(height_m.max())
    for low_m, high_m in pairwise(levels_m.tolist()):
        layer = ((height_m > low_m) & (height_m <= high_m)).astype(np.float32)
        shift = shift_px_per_m * (low_m + high_m) / 3
        cast = shifted(layer, shift.real, shift.imag)
        shadows = np.maximum(shadows, cast * (height_m <= low_m))
    return np.asarray(cv2.GaussianBlur(shadows, (0, 0), 1.0), np.float32)


def _soil_colour(rng: np.random.Generator) -> NDArray[np.float64]:
    """From dark peat to pale sand, and from grey to red."""
    red, redness = log_uniform(rng, 0.06, 0.28), rng.beta(1.5, 2.5)
    green = red * (1 - 0.36 * redness)
    nir = red * rng.uniform(1.1, 1.7)
    return np.array([green * (1 - 0.36 * redness) * rng.uniform(0.9, 1.06), green, red, (red + nir) / 2, nir])


def _leaf_colour(rng: np.random.Generator, soil: NDArray[np.float64]) -> NDArray[np.float64]:
    """From yellowish to blue-green, and darker or brighter than the soil."""
    green = np.sqrt(0.12 * soil[1]) * log_uniform(rng, 0.75, 2.1)
    red, blue = green * rng.uniform(0.33, 0.66), green * rng.uniform(0.25, 0.72)
    nir = max(green * rng.uniform(1.8, 4), soil[4] * rng.uniform(1.3, 2.3))
    return np.array([blue, green, red, red + (nir - red) * rng.uniform(0.35, 0.6), nir])


def _vary(rng: np.random.Generator, leaf: NDArray[np.float64]) -> NDArray[np.float64]:
    """One species' colour. Crop and weed are drawn alike, so that colour cannot tell them apart."""
    return leaf * rng.lognormal(0, (0.15, 0.05, 0.1, 0.06, 0.08)) * rng.lognormal(0, 0.1)

"""Bare ground: moisture, tillage, clods, wheel tracks, stones and straw."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.simulation.texture import log_uniform, noise

_GREEN_TINT = np.array([-0.3, 0.5, -0.6, 0.5, 1], np.float32)


@dataclass(frozen=True)
class Ground:
    """The piece of field in view. It is worked at `angle`, in radians from the direction of the columns."""

    height: int
    width: int
    gsd_m: float
    angle: float
    bend_per_m: float

    @property
    def size_m(self) -> NDArray[np.float64]:
        return np.array([self.width * self.gsd_m, self.height * self.gsd_m])

    @property
    def is_close_up(self) -> bool:
        return self.gsd_m <= 0.005

    @property
    def reach_m(self) -> float:
        """The distance from the centre to a corner."""
        return float(np.hypot(*self.size_m)) / 2

    def place(self, across_m: NDArray[np.float64], along_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn positions across and along the rows into (N, 2) columns and rows in metres."""
        turned = (along_m + 1j * (across_m + self.bend_per_m * along_m**2)) * np.exp(1j * self.angle)
        return np.asarray(np.column_stack([turned.real, turned.imag]) + self.size_m / 2)

    def across_m(self) -> NDArray[np.float32]:
        """Every pixel's position across the rows."""
        x = (np.arange(self.width, dtype=np.float32) - self.width / 2) * self.gsd_m
        y = (np.arange(self.height, dtype=np.float32)[:, None] - self.height / 2) * self.gsd_m
        cos, sin = float(np.cos(self.angle)), float(np.sin(self.angle))
        return np.asarray(y * cos - x * sin - self.bend_per_m * (x * cos + y * sin) ** 2, np.float32)

    def noise(self, rng: np.random.Generator, size_m: float) -> NDArray[np.float32]:
        """Smooth noise (H, W) with blotches of about this size and a spread of about 1."""
        return noise(rng, (self.height, self.width), max(size_m / self.gsd_m, 1.5))

    def at(self, layer: NDArray[np.float32], points_m: NDArray[np.float64]) -> NDArray[np.float32]:
        """A layer's values at points (N, 2); those outside take the nearest edge's."""
        col, row = np.clip(points_m / self.gsd_m, 0, (self.width - 1, self.height - 1)).astype(int).T
        return np.asarray(layer[row, col])

    def scatter(self, rng: np.random.Generator, per_m2: float, patchiness: float) -> NDArray[np.float64]:
        """Random points (N, 2), evenly spread at patchiness 0 and in tight patches at 3."""
        points = rng.random((rng.poisson(per_m2 * self.size_m.prod()), 2)) * self.size_m
        size_m = rng.uniform(0.4, 2)
        patches = self.at(self.noise(rng, size_m) + 0.6 * self.noise(rng, size_m / 3), points)
        return np.asarray(points[rng.random(len(points)) < np.exp(patchiness * (patches - 1))])


def draw_soil(
    rng: np.random.Generator, ground: Ground, colour: NDArray[np.float64], straw_per_m2: float, sun: complex
) -> NDArray[np.float32]:
    """Reflectance (H, W, 5) of soil of this mean colour, lit from the direction `sun`."""
    brightness = _tillage(rng, ground) + _clods(rng, ground, sun)
    for size_m in (0.02, 0.08, 0.3, 1.5):
        brightness += ground.noise(rng, size_m) * rng.uniform(0.01, 0.1)
    soil = np.exp(brightness)[..., None] * colour.astype(np.float32)
    for size_m in (log_uniform(rng, 0.02, 0.2), log_uniform(rng, 0.4, 3)):
        soil *= 1 + ground.noise(rng, size_m)[..., None] * rng.normal(0, 0.025, 5).astype(np.float32)

    # Algae, moss and sprouts too small to see tint the ground, and still count as soil.
    if rng.random() < 0.4:
        film = ground.noise(rng, log_uniform(rng, 0.03, 0.15)) + ground.noise(rng, 1.0) + rng.uniform(-1, 1)
        soil *= 1 + np.maximum(film, 0)[..., None] * (_GREEN_TINT * rng.uniform(0.01, 0.05))

    stone = colour[2] * rng.uniform(1.1, 2.6) * (colour / colour[2]) ** rng.uniform(-0.2, 1.1)
    _lay(soil, _stones(rng, ground), stone)
    straw = colour * rng.uniform(1.2, 2.4)
    straw *= rng.uniform(0.8, 1.1), rng.uniform(0.95, 1.07), 1, 1, rng.uniform(0.85, 1.15)
    _lay(soil, _straw(rng, ground, straw_per_m2), straw)
    return np.asarray(soil, np.float32)


def _tillage(rng: np.random.Generator, ground: Ground) -> NDArray[np.float32]:
    """Log brightness of furrows and wheel tracks, which run with the rows."""
    position_m = np.arange(-2 * ground.reach_m, 2 * ground.reach_m, 0.01)
    knots_m = np.arange(position_m[0], position_m[-1], rng.uniform(0.03, 0.15))
    profile = np.interp(position_m, knots_m, rng.normal(0, rng.uniform(0, 0.1), len(knots_m)))
    profile += np.sin(position_m * 2 * np.pi / rng.uniform(0.12, 0.8)) * rng.exponential(0.03)
    for centre_m in rng.uniform(-ground.reach_m, ground.reach_m, rng.poisson(0.4 * ground.reach_m)):
        offset_m, half_m = position_m - centre_m, rng.uniform(0.1, 0.25)
        profile += (np.abs(offset_m) < half_m) * rng.normal(-0.12, 0.15)
        profile += (np.abs(offset_m - half_m) < 0.025) * rng.normal(0.1, 0.25)
    across_m = ground.across_m() + ground.noise(rng, 0.15) * rng.uniform(0.003, 0.015)
    places = ((across_m - position_m[0]) * 100).astype(np.int32)
    return np.asarray(profile.astype(np.float32).take(places, mode="clip"))


def _clods(rng: np.random.Generator, ground: Ground, sun: complex) -> NDArray[np.float32]:
    """Log brightness of lumpy ground: lit on the sun's side, and dark in the cracks."""
    size_m = log_uniform(rng, 0.012, 0.06)
    relief = np.abs(ground.noise(rng, size_m)) + 0.5 * np.abs(ground.noise(rng, size_m / 2.5))
    slope = cv2.Sobel(relief, -1, 1, 0) * sun.real + cv2.Sobel(relief, -1, 0, 1) * sun.imag
    shading = slope / (slope.std() + 1e-6) + np.minimum(relief - 0.7, 0) * rng.uniform(0, 5)
    unevenness = np.exp(ground.noise(rng, 0.2) * rng.uniform(0, 0.4))
    return np.asarray(shading * unevenness * log_uniform(rng, 0.03, 0.28), np.float32)


def _stones(rng: np.random.Generator, ground: Ground) -> NDArray[np.uint8]:
    opacity = np.zeros((ground.height, ground.width), np.uint8)
    centres = ground.scatter(rng, log_uniform(rng, 1, 120), rng.uniform(0, 1)) / ground.gsd_m
    radii = rng.lognormal(np.log(0.008), 0.55, (len(centres), 1, 1)) / ground.gsd_m
    turn = np.linspace(0, 2 * np.pi, 7)[1:]
    corners = np.column_stack([np.cos(turn), np.sin(turn)]) * rng.uniform(0.4, 1.3, (len(centres), 6, 2))
    for outline in (centres[:, None] + radii * corners).round().astype(np.int32):
        cv2.fillPoly(opacity, [outline], (int(rng.integers(60, 256)),))
    return opacity


def _straw(rng: np.random.Generator, ground: Ground, per_m2: float) -> NDArray[np.uint8]:
    opacity = np.zeros((ground.height, ground.width), np.uint8)
    starts = ground.scatter(rng, per_m2, rng.uniform(0, 1.5))
    spans = rng.normal(0, rng.uniform(0.02, 0.08), starts.shape)
    stalks = (np.stack([starts, starts + spans], axis=1) / ground.gsd_m).astype(np.int32)
    for level, layer in enumerate(np.array_split(stalks, 4), start=1):
        thickness = max(1, round(0.002 * level / ground.gsd_m))
        cv2.polylines(opacity, list(layer), False, (63 * level,), thickness, cv2.LINE_AA)
    return opacity


def _lay(soil: NDArray[np.float32], opacity: NDArray[np.uint8], colour: NDArray[np.float64]) -> None:
    covered = np.nonzero(opacity)
    soil[covered] += (colour - soil[covered]) * (opacity[covered] / 255)[:, None]

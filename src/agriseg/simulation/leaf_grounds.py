"""What lies behind leaves: paper, tables, soil, pots and sky."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from agriseg.simulation.leaf_canvas import Canvas
from agriseg.simulation.leaf_species import Materials
from agriseg.simulation.texture import (
    Array,
    blob,
    blur,
    colour,
    coverage,
    direction,
    fill,
    fractal_noise,
    log_uniform,
    mix,
    noise,
    pick,
    ramp,
    shade,
    to_floats,
)

SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)


def rounded_square(squareness: int) -> Array:
    """An outline of radius 1: a circle at 2, and ever more square above that."""
    powers = np.abs(CIRCLE.real) ** squareness + np.abs(CIRCLE.imag) ** squareness
    return np.asarray(CIRCLE / powers ** (1 / squareness))


def paper(rng: Generator, shape: Sequence[int]) -> Array:
    """White, grey or burnt out, under uneven light."""
    saturation = (0, 0.04 if rng.random() < 0.7 else 0.16)
    rgb = colour(rng, (0, 360), saturation, pick(rng, [(0.55, 0.95), (0.9, 1.2)]))
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in shape[:2])
    vignette = (y[:, None] + x) * max(0, rng.uniform(-0.2, 0.25))
    unevenness = fractal_noise(rng, shape, max(shape) / 2) * rng.uniform(0, 0.035)
    return shade(fill(shape, rgb), 1 - vignette + unevenness)


def table(rng: Generator, shape: Sequence[int]) -> Array:
    """Wood, black cloth, concrete or coloured card."""
    boxes = [
        ((15, 40), (0.25, 0.7), (0.25, 0.85)),
        ((0, 360), (0, 0.3), (0.02, 0.18)),
        ((0, 360), (0, 0.12), (0.25, 0.7)),
        ((185, 370), (0.3, 0.9), (0.3, 0.9)),
    ]
    stretch = pick(rng, [1, 15])
    grain = fractal_noise(rng, (shape[0], shape[1] // stretch + 1), log_uniform(rng, 4, 40), 0.85)
    grain = cv2.resize(grain, (shape[1], shape[0])) * log_uniform(rng, 0.02, 0.18)
    return shade(fill(shape, colour(rng, *pick(rng, boxes))), 1 + grain)


def soil(rng: Generator, shape: Sequence[int]) -> Array:
    """Crumbs lit from one side, from black compost to red earth, often with perlite or grit."""
    rgb = colour(rng, (10, 42), (0.1, 0.55), pick(rng, [(0.07, 0.3), (0.25, 0.7)]))
    crumbs = np.abs(fractal_noise(rng, shape, log_uniform(rng, 6, 30), rng.uniform(0.5, 0.9)))
    lit = cv2.Sobel(crumbs, -1, 1, 0) + cv2.Sobel(crumbs, -1, 0, 1)
    relief = lit * (rng.uniform(0.1, 0.3) / (float(lit.std()) + 1e-3))
    relief += (np.minimum(crumbs, 1) - 0.6) * rng.uniform(0.2, 0.8)
    picture = shade(fill(shape, rgb), np.exp(relief + 0.15 * fractal_noise(rng, shape, 80, 0.7)))
    for _ in range(rng.integers(3)):
        level = rng.uniform(1.6, 2.6)
        grit = ramp(fractal_noise(rng, shape, log_uniform(rng, 3, 12), 0.4), level, level + 0.4)
        picture = mix(picture, colour(rng, (25, 55), (0, 0.45), (0.4, 0.95)), grit)
    return picture


def mossy(rng: Generator, ground: Array) -> Array:
    """Moss and algae are green but grainy, and have no outline."""
    grain = fractal_noise(rng, ground.shape, 6, 1)
    dampness = fractal_noise(rng, ground.shape, log_uniform(rng, 25, 120), 0.7) + 0.5 * grain
    patches = ramp(dampness, rng.uniform(-0.6, 0.8), 1.8)
    moss = shade(fill(ground.shape, colour(rng, (60, 120), (0.4, 0.85), (0.15, 0.5))), np.exp(0.3 * grain))
    return mix(ground, moss, patches * rng.uniform(0.5, 1))


def sky(rng: Generator, shape: Sequence[int]) -> Array:
    blue = fill(shape, colour(rng, (200, 222), (0.05, 0.6), (0.75, 1.1)))
    return mix(blue, np.ones(3, np.float32), ramp(fractal_noise(rng, shape, max(shape) / 2), 0, 1.5))


def from_photo(rng: Generator, shape: Sequence[int], photo: Array) -> Array:
    """A turned and mirrored piece of a uint8 photo."""
    zoom = min(2.5, max(shape[:2]) / max(photo.shape[:2])) * rng.uniform(0.7, 1.3)
    warp = cv2.getRotationMatrix2D((photo.shape[1] / 2, photo.shape[0] / 2), rng.uniform(0, 360), zoom)
    warp[:, 2] += rng.uniform(0.2, 0.6, 2) * (shape[1], shape[0]) - np.array(photo.shape[1::-1]) / 2
    return to_floats(cv2.warpAffine(photo, warp, (shape[1], shape[0]), borderMode=cv2.BORDER_REFLECT))


def earth(rng: Generator, shape: Sequence[int], materials: Materials) -> Array:
    if materials.bare_ground and rng.random() < 0.5:
        ground = from_photo(rng, shape, pick(rng, materials.bare_ground)) * rng.uniform(0.4, 1.1)
    else:
        ground = soil(rng, shape)
    return mossy(rng, ground) if rng.random() < 0.3 else ground


def add_sheet(canvas: Canvas) -> None:
    """A sheet of paper seen a little askew."""
    rng = canvas.rng
    half = canvas.centre * rng.uniform(0.75, 1.05)
    corners = (SQUARE.real * half.real + 1j * SQUARE.imag * half.imag) * np.exp(1j * rng.normal(0, 0.07))
    corners += canvas.centre + (rng.normal(size=4) + 1j * rng.normal(size=4)) * canvas.side_px * 0.025
    canvas.cover(paper(rng, canvas.shape), coverage(canvas.shape, [corners]))


def add_pots(canvas: Canvas, centres: Sequence[complex], radius_px: float, compost: Array) -> None:
    """Round or square pots, filled with the picture `compost`."""
    rng = canvas.rng
    rim = rounded_square(pick(rng, [2, 2, 6, 12])) * radius_px * np.exp(1j * rng.normal(0, 0.06))
    boxes = [
        ((0, 360), (0, 0.25), (0.04, 0.3)),
        ((8, 25), (0.5, 0.8), (0.35, 0.8)),
        ((0, 360), (0, 0.1), (0.6, 1)),
        ((150, 230), (0.5, 0.9), (0.2, 0.7)),
    ]
    plastic = fill(canvas.shape, colour(rng, *pick(rng, boxes, [4, 2, 1.5, 1.2])))
    plastic = shade(plastic, np.exp(0.25 * noise(rng, canvas.shape, radius_px)))
    lip = rng.uniform(0.88, 0.96)
    outer, wall, inner = (
        coverage(canvas.shape, [c + rim * share for c in centres]) for share in (1, lip, lip - 0.06)
    )
    canvas.cover(shade(plastic, 1 - 0.45 * wall), outer, radius_px)
    canvas.cover(shade(compost, blur(inner, radius_px / 15)), inner)


def add_plugs(canvas: Canvas, centres: Sequence[complex], radius_px: float) -> None:
    """Sponge or rock wool in the holes of a hydroponic tray, clean or dark with algae."""
    rng = canvas.rng
    boxes = [
        ((25, 60), (0.05, 0.35), (0.35, 0.9)),
        ((45, 75), (0.15, 0.4), (0.25, 0.55)),
        ((20, 100), (0.05, 0.4), (0.05, 0.25)),
    ]
    holes = [blob(rng, centre, radius_px, 0.03) for centre in centres]
    sponge = fill(canvas.shape, colour(rng, *pick(rng, boxes)))
    stains = fractal_noise(rng, canvas.shape, radius_px, 0.6) * rng.uniform(0.05, 0.3)
    gap = rng.uniform(0, 3) * direction(rng)
    canvas.cover(
        colour(rng, (0, 60), (0, 0.3), (0.05, 0.4)), coverage(canvas.shape, [hole + gap for hole in holes])
    )
    canvas.cover(shade(sponge, np.exp(stains)), coverage(canvas.shape, holes))


def add_sticks(canvas: Canvas, count: int, width_px: float, rgb: Array) -> None:
    """Branches, stems or straw."""
    rng = canvas.rng
    steps = np.linspace(-0.5, 0.5, 12)
    lines = []
    for _ in range(count):
        reach = direction(rng) * canvas.side_px * rng.uniform(0.3, 1.3)
        middle = canvas.anywhere()
        sideways = rng.normal(0, 0.3) * steps**2 + rng.normal(0, 0.004, 12)
        path = middle + reach * (steps + 1j * sideways)
        lines.append((path, width_px * rng.uniform(0.4, 1)))
    alpha = coverage(canvas.shape, lines=lines)
    roundness = 0.4 + 0.8 * np.roll(blur(alpha, width_px / 3), 1, axis=0) + 0.12 * noise(rng, canvas.shape, 6)
    canvas.cover(shade(fill(canvas.shape, rgb), roundness), alpha)

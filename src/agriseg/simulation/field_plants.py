"""Plant forms, and drawing stands of them as seen from above."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Form = Literal["rosette", "maize", "bush", "grass"]
SOIL, CROP, WEED = range(3)

_ALONG_LEAF = np.linspace(0, 1, 9)
_SUBPIXEL_BITS = 3
# A leaf wider than this shows its fold and midrib.
_DETAIL_PX = 5


@dataclass(frozen=True)
class Species:
    """A plant's form. Lengths are shares of the plant's radius, and angles are in radians."""

    leaves: float
    leaf_width: float
    """As a share of the leaf's length."""
    widest_at: float
    petiole: float
    bend: float
    ragged: float
    branching: float
    """How far from the centre leaves may start."""
    two_ranked: bool
    reflectance: NDArray[np.float64]


@dataclass(frozen=True)
class Stand:
    """Plants of one species: centres (N, 2) as column and row, and radii (N,), all in metres."""

    species: Species
    class_id: int
    centres_m: NDArray[np.float64]
    radii_m: NDArray[np.float64]


@dataclass(frozen=True)
class Canopy:
    """Per pixel: leaves' reflectance (H, W, 5) weighted by cover, crop and weed cover (H, W, 2), height."""

    reflectance: NDArray[np.float32]
    cover: NDArray[np.float32]
    height_m: NDArray[np.float32]


def random_species(
    rng: np.random.Generator, form: Form, radius_m: float, reflectance: NDArray[np.float64]
) -> Species:
    """A species of this form whose plants have about this radius; larger plants have more leaves."""
    draw = rng.uniform
    match form:
        case "rosette":
            leaves = draw(2.5, 5) + radius_m * draw(10, 45)
            shape = draw(0.3, 0.75), draw(0.35, 0.65), draw(0, 0.35), draw(0, 0.4), draw(0, 0.15), 0.0
        case "maize":
            leaves = draw(2.5, 4) + radius_m * draw(8, 18)
            shape = draw(0.13, 0.28), draw(0.3, 0.55), 0.0, draw(0.2, 0.8), draw(0, 0.15), 0.0
        case "bush":
            leaves = draw(3, 6) + radius_m * draw(50, 170)
            shape = draw(0.35, 0.95), draw(0.3, 0.6), draw(0, 0.2), 0.4, draw(0, 0.4), draw(0.25, 0.65)
        case "grass":
            leaves = draw(2, 6) + radius_m * draw(20, 160)
            shape = draw(0.03, 0.13), 0.35, 0.0, draw(0.3, 1.3), 0.0, draw(0, 0.5)
    return Species(leaves, *shape, two_ranked=form == "maize", reflectance=reflectance)


def draw_canopy(
    rng: np.random.Generator, stands: Sequence[Stand], height: int, width: int, gsd_m: float
) -> Canopy:
    """Draw every leaf, the highest last. Coarse scenes are drawn at twice their size and averaged."""
    zoom = 2 if gsd_m > 0.005 else 1
    grown = [_grow_leaves(rng, stand, gsd_m / zoom) for stand in stands]
    outlines = np.concatenate([np.empty((0, 2 * len(_ALONG_LEAF), 2)), *(outline for outline, _ in grown)])
    looks = np.concatenate([np.empty((0, 8)), *(look for _, look in grown)])
    order = np.argsort(looks[:, -1])
    parts = _paint_parts(outlines[order], height * zoom, width * zoom)
    # Each leaf has three parts: its two halves, which the sun strikes differently, and its midrib.
    table = np.repeat(looks[order, None], 3, axis=1)
    table[:, 1, :5] *= rng.lognormal(0, rng.uniform(0.03, 0.25), (len(order), 1))
    table[:, 2, :3] += table[:, 2, 1:2] * rng.uniform(0, 0.4)
    lookup = np.concatenate([np.zeros((1, 8)), table.reshape(-1, 8)]).astype(np.float32) / zoom**2
    layers = np.zeros((height, width, 8), np.float32)
    for row, col in np.ndindex(zoom, zoom):
        layers += lookup.take(parts[row::zoom, col::zoom], axis=0)
    return Canopy(layers[..., :5], layers[..., 5:7], np.ascontiguousarray(layers[..., 7]))


def _grow_leaves(
    rng: np.random.Generator, stand: Stand, pixel_m: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give each leaf's outline (N, points, 2) in pixels, and its look (N, 8): bands, class cover, height."""
    species, radii_m = stand.species, stand.radii_m
    relative_size = radii_m / radii_m.mean() if len(radii_m) else radii_m
    counts = np.maximum(2, species.leaves * relative_size**0.6 + rng.random(len(radii_m))).astype(int)
    plant = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(plant)) - (np.cumsum(counts) - counts)[plant]
    youth, radius_px = rank / counts[plant], radii_m[plant] / pixel_m

    turn = np.pi * rank if species.two_ranked else np.pi * rank + 1.3 * (rank // 2)
    heading = rng.uniform(0, 2 * np.pi, len(counts))[plant] + turn
    heading += rng.normal(0, rng.uniform(0.25, 0.7), len(plant))
    start_px = radius_px * species.branching * (1 - youth)
    full_length_px = radius_px * (1 - species.branching)
    length_px = full_length_px * (1.1 - 0.55 * youth**2) * rng.uniform(0.7, 1.15, len(plant))
    base = stand.centres_m[plant] @ (1, 1j) / pixel_m + start_px * np.exp(1j * heading)
    heading += rng.normal(0, 1.5 * species.branching, len(plant))
    width_px = length_px * (1 - species.petiole) * species.leaf_width * rng.uniform(0.65, 1.25, len(plant))
    outlines = _outlines(rng, species, base, heading, length_px, width_px)

    tint = rng.lognormal(0, 0.05, (len(counts), 5))[plant] * rng.lognormal(0, 0.08, (len(counts), 1))[plant]
    bands = species.reflectance * tint * rng.lognormal(0, rng.uniform(0.06, 0.22), (len(plant), 1))
    bands[:, :3] += bands[:, 1:2] * rng.exponential(rng.uniform(0, 0.18), (len(plant), 1))  # Sheen is white.
    cover = np.broadcast_to([stand.class_id == CROP, stand.class_id == WEED], (len(plant), 2))
    # A polygon is drawn at least one pixel wide, so thinner leaves are made translucent.
    opacity = np.minimum(1, 0.15 + width_px / 2)[:, None]
    height_m = radii_m[plant] * (0.3 + 0.7 * youth) * (1.3 if species.two_ranked else 0.8)
    return outlines, np.column_stack([bands * opacity, cover * opacity, height_m])


def _outlines(
    rng: np.random.Generator,
    species: Species,
    base: NDArray[np.complex128],
    heading: NDArray[np.float64],
    length_px: NDArray[np.float64],
    width_px: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Leaves as bent spines with a width profile: out along one edge and back along the other."""
    direction = np.exp(1j * (heading[:, None] + rng.normal(0, species.bend, (len(base), 1)) * _ALONG_LEAF))
    spine = base[:, None] + (direction.cumsum(axis=1) - direction) * length_px[:, None] * _ALONG_LEAF[1]
    blade = np.clip((_ALONG_LEAF - species.petiole) / (1 - species.petiole), 0, 1)
    profile = np.abs(np.sin(np.pi * blade ** (np.log(0.5) / np.log(species.widest_at)))) ** 0.7
    if species.two_ranked:  # Maize leaves clasp the stem, and their tips hang down out of sight.
        profile[[0, -1]] = 0.45, rng.uniform(0, 0.35)
    half_px = profile * width_px[:, None] / 2 * rng.lognormal(0, species.ragged, (2, *spine.shape))
    reach = 1j * direction * np.maximum(half_px - 0.35, 0)
    outline = np.concatenate([spine + reach[0], (spine - reach[1])[:, ::-1]], axis=1)
    return np.stack([outline.real, outline.imag], axis=-1)


def _paint_parts(outlines: NDArray[np.float64], height: int, width: int) -> NDArray[np.int32]:
    """Number the pixels by the leaf part on top: 0 for none, then three numbers for each leaf."""
    parts = np.zeros((height, width), np.int32)
    points = np.round(outlines * 2**_SUBPIXEL_BITS).astype(np.int32)
    out, back = np.split(points, 2, axis=1)
    spines = (out[:, ::-1] + back) // 2
    halves = np.concatenate([out, spines], axis=1)
    detailed = np.abs(out[:, ::-1] - back).max(axis=(1, 2), initial=0) > _DETAIL_PX * 2**_SUBPIXEL_BITS
    for leaf, shows_detail in enumerate(detailed.tolist()):
        cv2.fillPoly(parts, [points[leaf]], (3 * leaf + 1,), cv2.LINE_8, _SUBPIXEL_BITS)
        if shows_detail:
            cv2.fillPoly(parts, [halves[leaf]], (3 * leaf + 2,), cv2.LINE_8, _SUBPIXEL_BITS)
            cv2.polylines(parts, [spines[leaf, 2:]], False, (3 * leaf + 3,), 1, cv2.LINE_8, _SUBPIXEL_BITS)
    return parts

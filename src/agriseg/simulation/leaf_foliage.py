"""Scenes of leaves outdoors, among many others."""

import numpy as np
from numpy.random import Generator

from agriseg.imagery.pixels import NODATA
from agriseg.simulation import leaf_grounds as grounds
from agriseg.simulation.leaf_canvas import Canvas, LeafScene, Shape
from agriseg.simulation.leaf_cutouts import BACKGROUND, Cutout
from agriseg.simulation.leaf_props import finger
from agriseg.simulation.leaf_species import Materials, Species
from agriseg.simulation.texture import colour, direction, log_uniform, pick

MOST_PER_LAYER = 45


def canopy(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Overlapping leaves of one species: a tree, a crop or a pile."""
    length_px = log_uniform(rng, 0.18, 0.58) * float(np.sqrt(shape[0] * shape[1]))
    species = Species(rng, materials, off_colour_share=0.06)
    stock = _stock(species, length_px)
    canvas = _outdoors(rng, shape, materials, stock, length_px)
    _foliage(canvas, species, stock, length_px, rng.uniform(0.5, 2))
    if rng.random() < 0.45:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1), None)


def field(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """One main leaf, near the middle, over soil or over others of its kind."""
    length_px = min(shape) * rng.uniform(0.45, 0.95)
    others_px = length_px * rng.uniform(0.45, 0.85)
    species = Species(rng, materials, off_colour_share=0.05)
    stock = _stock(species, others_px * 0.8)
    canvas = _outdoors(rng, shape, materials, stock, others_px)
    crowding = rng.uniform(0.9, 2.4) if rng.random() < 0.7 else rng.uniform(0, 0.9)
    _foliage(canvas, species, stock, others_px, crowding)
    if rng.random() < 0.5:
        canvas.recede(log_uniform(rng, 0.4, 2), rng.uniform(0.75, 1.05))
    leaf = species.leaf(length_px)
    reach = direction(rng) * length_px * min(1.45, leaf.slimness)
    middle = canvas.anywhere(0.39)
    canvas.lay(leaf, middle - reach / 2, reach, squash=rng.uniform(0.85, 1.15), gain=rng.uniform(0.9, 1.2))
    target = canvas.leaves
    if rng.random() < 0.25:
        outwards = direction(rng)
        canvas.lay(pick(rng, stock), middle + outwards * (0.3 * length_px + others_px), -outwards * others_px)
    if rng.random() < 0.15:
        finger(canvas, middle - reach * 0.4)
    if rng.random() < 0.4:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1), target)


def _outdoors(
    rng: Generator, shape: Shape, materials: Materials, stock: list[Cutout], length_px: float
) -> Canvas:
    """Ground, weeds, or foliage so far out of focus that it is only a backdrop."""
    setting = pick(rng, ["earth", "weeds", "distance"], [4, 2 * bool(materials.foliage), 4])
    if setting == "weeds":
        canvas = Canvas(rng, grounds.from_photo(rng, shape, pick(rng, materials.foliage)))
        blur_px = pick(rng, [0, rng.uniform(1, 3), rng.uniform(5, 9)])
        canvas.recede(blur_px, rng.uniform(0.6, 1.2))
        canvas.classes[:] = NODATA if blur_px < 5 else BACKGROUND
        return canvas
    against_sky = setting == "distance" and rng.random() < 0.5
    canvas = Canvas(rng, grounds.sky(rng, shape) if against_sky else grounds.earth(rng, shape, materials))
    if rng.random() < 0.5:
        straw_or_bark = colour(rng, (20, 55), (0.1, 0.5), (0.15, 0.8))
        grounds.add_sticks(canvas, int(rng.integers(2, 14)), log_uniform(rng, 1.5, 9), straw_or_bark)
    if setting == "distance":
        _strew(canvas, stock, canvas.side_px * rng.uniform(0.15, 0.3), rng.uniform(0.6, 2.5), 0.35)
        canvas.recede(canvas.side_px * rng.uniform(0.011, 0.025), rng.uniform(0.55, 1.1))
        canvas.classes[:], canvas.instances[:] = BACKGROUND, 0
    else:
        canvas.recede(log_uniform(rng, 0.2, 3), 1)
    return canvas


def _stock(species: Species, length_px: float) -> list[Cutout]:
    """A few leaves to lay many times over; painting each anew would be slow."""
    stalk = 0 if species.real_outline or species.rng.random() < 0.5 else species.rng.uniform(0.15, 0.6)
    return [species.leaf(length_px / (1 + stalk), stalk=stalk) for _ in range(4)]


def _foliage(canvas: Canvas, species: Species, stock: list[Cutout], length_px: float, layers: float) -> None:
    """Two tiers of leaves with stems among them, the lower one darker and softer."""
    rng = canvas.rng
    unevenness = rng.uniform(0.04, 0.28)
    _strew(canvas, stock, length_px * 0.85, layers * 0.55, unevenness)
    canvas.recede(log_uniform(rng, 0.3, 1.8), rng.uniform(0.5, 1))
    if rng.random() < 0.6:
        green = species.finish.rgb * np.array([1.4, 1.2, 1], np.float32)
        stem = pick(rng, [green, colour(rng, (0, 45), (0.2, 0.5), (0.2, 0.6))])
        grounds.add_sticks(canvas, int(rng.integers(1, 6)), length_px * rng.uniform(0.015, 0.05), stem)
    _strew(canvas, stock, length_px, layers * 0.45, unevenness)


def _strew(canvas: Canvas, stock: list[Cutout], length_px: float, layers: float, unevenness: float) -> None:
    """Enough leaves to cover the frame `layers` times, at all tilts, keeping out of each other's light."""
    rng = canvas.rng
    leaf_area_px = 0.65 * stock[0].alpha.sum() * (length_px * stock[0].slimness / stock[0].length_px) ** 2
    count = min(MOST_PER_LAYER, round(layers * canvas.side_px**2 / leaf_area_px))
    heading, disorder = direction(rng), pick(rng, [0.6, 3])
    middles = [canvas.anywhere()]
    for _ in range(count):
        leaf = pick(rng, stock)
        places = [canvas.anywhere(-0.05) for _ in range(3)]
        middle = max(places, key=lambda place: min(abs(place - other) for other in middles))
        middles.append(middle)
        turned = heading * np.exp(1j * rng.normal(0, disorder))
        reach = turned * length_px * rng.uniform(0.6, 1.2) * leaf.slimness
        squash = pick(rng, [-1, 1]) * rng.triangular(0.35, 1, 1.25)
        canvas.lay(leaf, middle - reach / 2, reach, squash=squash, gain=np.exp(rng.normal(0, unevenness)))

"""Scenes of young plants from above, on a bench."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from agriseg.simulation import leaf_grounds as grounds
from agriseg.simulation.leaf_canvas import Canvas, LeafScene, Shape
from agriseg.simulation.leaf_props import lid, scatter_props
from agriseg.simulation.leaf_shapes import rosette_form, seed_leaf_form
from agriseg.simulation.leaf_species import Materials, Species
from agriseg.simulation.texture import colour, direction, log_uniform, pick

GOLDEN_ANGLE = np.radians(137.5)


def rosettes(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Young plants from above, in pots, in soil or in a hydroponic tray."""
    across = pick(rng, [1, 2, 3], [8, 1.5, 0.5])
    pitch_px = min(shape) / across * rng.uniform(0.9, 1.1)
    middle = complex(shape[1], shape[0]) / 2 + direction(rng) * pitch_px * rng.uniform(0, 0.14)
    offsets = (np.arange(across) - (across - 1) / 2) * pitch_px
    centres = [middle + complex(x, y) for x in offsets for y in offsets]
    is_grown = across > 1 or rng.random() < 0.68
    radius_px = pitch_px * (rng.uniform(0.3, 0.62) if is_grown else rng.uniform(0.09, 0.3))
    canvas = bench(rng, shape, materials, centres, pitch_px, radius_px)
    species = Species(rng, materials, off_colour_share=0.04, on_pale=canvas.is_pale, form=rosette_form(rng))
    species.stalk_width = rng.uniform(0.05, 0.15)
    species.lesion_chance *= 0.2
    species.bite_chance *= 0.3
    most = int(rng.uniform(3.5, 8) if rng.random() < 0.48 else rng.uniform(7, 22))
    most = min(most, int(radius_px / 5) + 2)
    for centre in centres:
        count = max(2, most - int(rng.integers(2)))
        heart = centre + direction(rng) * pitch_px * 0.03
        _rosette(canvas, species, heart, radius_px * rng.uniform(0.8, 1.1), count)
    if rng.random() < 0.08:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.4, max(0.8, min(2.2, radius_px / 50))), None)


def potted(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """One grown rosette that fills the frame, with leaves of nearly one colour."""
    centre, pitch_px = complex(shape[1], shape[0]) / 2, min(shape) * rng.uniform(1, 1.5)
    radius_px = min(shape) * rng.uniform(0.28, 0.55)
    canvas = bench(rng, shape, materials, [centre], pitch_px, radius_px, tray_share=0)
    species = Species(rng, materials, off_colour_share=0.02, form=rosette_form(rng))
    species.stalk_width = rng.uniform(0.08, 0.2)
    species.colour_spread *= 0.5
    species.lesion_chance = species.bite_chance = 0
    _rosette(canvas, species, centre + direction(rng) * radius_px * 0.1, radius_px, int(rng.uniform(6, 21)))
    return canvas.photograph(log_uniform(rng, 0.4, 1.8), None)


def seedling(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """One dark seedling on a bright tray, over a plug that is easily taken for a leaf."""
    canvas = Canvas(rng, grounds.paper(rng, shape) * rng.uniform(1, 1.35))
    canvas.shadow_depth = rng.uniform(0.15, 0.6)
    scatter_props(canvas, on_paper=False)
    for _ in range(rng.integers(3)):
        lid(canvas)
    count = int(rng.uniform(2, 8.5))
    zoom = log_uniform(rng, 0.8, 2.2 if count < 5 else 1.2)
    centre, plug_px = canvas.anywhere(0.4), canvas.side_px * zoom * rng.uniform(0.05, 0.085)
    grounds.add_plugs(canvas, [centre + direction(rng) * plug_px * rng.uniform(0, 0.7)], plug_px)
    species = Species(rng, materials, off_colour_share=0, form=rosette_form(rng))
    species.finish = replace(species.finish, rgb=colour(rng, (85, 140), (0.25, 0.6), (0.13, 0.42)))
    species.stalk_width = rng.uniform(0.06, 0.15)
    species.lesion_chance = species.bite_chance = 0
    _rosette(canvas, species, centre, plug_px * (0.75 * count - 0.2) * rng.uniform(0.8, 1.25), count)
    return canvas.photograph(zoom * rng.uniform(0.5, 1.1), None)


def bench(
    rng: Generator,
    shape: Shape,
    materials: Materials,
    centres: list[complex],
    pitch_px: float,
    plant_px: float,
    tray_share: float = 0.3,
) -> Canvas:
    setting = "tray" if rng.random() < tray_share else pick(rng, ["pots", "soil"], [4.5, 2.5])
    if setting == "tray":
        canvas = Canvas(rng, grounds.paper(rng, shape) if rng.random() < 0.85 else grounds.table(rng, shape))
        scatter_props(canvas, on_paper=False)
        radius_px = min(pitch_px * rng.uniform(0.05, 0.12), plant_px * 0.7)
        holes = [centre + direction(rng) * radius_px * rng.uniform(0, 0.6) for centre in centres]
        grounds.add_plugs(canvas, holes + [canvas.anywhere() for _ in range(rng.integers(2))], radius_px)
        return canvas
    compost = grounds.earth(rng, shape, materials)
    if setting == "soil":
        canvas = Canvas(rng, compost)
    else:
        canvas = Canvas(rng, pick(rng, [grounds.table, grounds.table, grounds.paper])(rng, shape))
        grounds.add_pots(
            canvas, centres, pitch_px * rng.uniform(0.36, 0.5 if len(centres) > 1 else 0.65), compost
        )
    if rng.random() < 0.5:
        scatter_props(canvas, on_paper=False)
    return canvas


def _rosette(canvas: Canvas, species: Species, centre: complex, radius_px: float, count: int) -> None:
    """Two seed leaves, then a spiral of true leaves, each younger one on top of the last."""
    rng = canvas.rng
    heading, spiral = direction(rng), pick(rng, [-1, 1])
    stalk = log_uniform(rng, 0.25, 1) if rng.random() < 0.82 else 0.08
    paling, unevenness = max(0, rng.uniform(-0.3, 0.8)), rng.uniform(0.02, 0.14)
    seed_form = seed_leaf_form(rng)
    seed_px = radius_px * min(1, rng.uniform(1.5, 3.4) / count + 0.08)
    for side in (1, -1):
        seed_stalk = rng.uniform(0.4, 1.3)
        leaf = species.leaf(seed_px / (1 + seed_stalk), stalk=seed_stalk, form=seed_form)
        reach = side * heading * seed_px * np.exp(complex(rng.normal(0, 0.08), rng.normal(0, 0.15)))
        canvas.lay(leaf, centre, reach, gain=rng.uniform(0.8, 1.05))
    heading *= 1j
    smallest = rng.uniform(0.12, 0.3) if count > 4 else rng.uniform(0.4, 0.9)
    for number in range(count - 2):
        youth = number / max(1, count - 3)
        size = (1 - (1 - smallest) * youth**1.8) * min(1, 0.65 + 0.12 * number + 2 / count)
        size *= rng.uniform(0.85, 1.1)
        share = stalk * size * rng.uniform(0.75, 1.25)
        form = replace(species.form, width=species.form.width * rng.uniform(0.85, 1.1))
        leaf = species.leaf(radius_px * size / (1 + share), stalk=share, form=form, youth=youth * paling)
        squash = pick(rng, [-1, 1]) * (1 if rng.random() < 0.85 else rng.uniform(0.55, 1))
        canvas.lay(
            leaf, centre, heading * radius_px * size, squash=squash, gain=np.exp(rng.normal(0, unevenness))
        )
        heading *= np.exp(1j * spiral * ((np.pi if number == 0 else GOLDEN_ANGLE) + rng.normal(0, 0.17)))

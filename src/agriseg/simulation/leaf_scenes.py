"""Generated photos of leaves, with exact labels: every kind, and those taken on a desk."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from agriseg.simulation import leaf_grounds as grounds
from agriseg.simulation.leaf_canvas import Canvas, LeafScene, Shape
from agriseg.simulation.leaf_foliage import canopy, field
from agriseg.simulation.leaf_props import finger, scatter_props
from agriseg.simulation.leaf_rosettes import bench, potted, rosettes, seedling
from agriseg.simulation.leaf_species import Materials, Species
from agriseg.simulation.texture import direction, log_uniform, pick


def leaf_scene(
    rng: Generator, height: int, width: int, kind: str = "sheet", materials: Materials | None = None
) -> LeafScene:
    """Make a photo of one of the KINDS. Without `materials`, everything in it is painted."""
    return KINDS[kind](rng, (height, width), materials or Materials())


def _sheet(rng: Generator, shape: Shape, materials: Materials, *, backlit: bool = False) -> LeafScene:
    """Detached leaves on paper, a scanner or a table or, with little colour left, on a light box."""
    canvas = _desk(rng, shape, backlit=backlit)
    count = 1 if rng.random() < 0.35 else int(log_uniform(rng, 2, 16))
    length_px = canvas.side_px * log_uniform(rng, 0.25, 1.1) / count**0.35
    if rng.random() < 0.12:
        length_px = canvas.side_px * rng.uniform(0.05, 0.16)
    apart, mixed = rng.random() < 0.65, rng.random() < 0.25
    heading, disorder = 1j ** rng.integers(4), pick(rng, [0.1, 3])
    stalk = rng.uniform(0.05, 0.5) * (rng.random() < 0.5)
    for number in range(count):
        if mixed or not number:
            species = Species(rng, materials, off_colour_share=0.3, on_pale=canvas.is_pale)
            species.bite_chance = 0.85 * (rng.random() < 0.4)
            if backlit:
                species.silhouette()
        size_px = length_px * rng.uniform(0.65, 1.15)
        leaf = species.leaf(size_px, stalk=0 if species.real_outline else stalk)
        for _ in range(6):
            reach = heading * np.exp(1j * rng.normal(0, disorder)) * size_px * leaf.slimness
            middle = canvas.anywhere(min(0.45, 0.06 + 0.5 * abs(reach) / canvas.side_px))
            if canvas.lay(leaf, middle - reach / 2, reach, squash=pick(rng, [-1, 1]), apart=apart):
                break
    if rng.random() < 0.08:
        finger(canvas, middle - reach * 0.4)
    if rng.random() < 0.1:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1), None)


def _desk(rng: Generator, shape: Shape, *, backlit: bool = False) -> Canvas:
    surface = pick(rng, ["paper", "sheet", "table"], [6, 2.5, 0 if backlit else 1.5])
    canvas = Canvas(rng, grounds.paper(rng, shape) if surface == "paper" else grounds.table(rng, shape))
    canvas.shadow_depth *= not backlit
    if surface == "sheet":
        grounds.add_sheet(canvas)
    scatter_props(canvas, on_paper=surface != "table")
    return canvas


def _close_up(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Part of one leaf, too large for the frame."""
    canvas = _desk(rng, shape) if rng.random() < 0.65 else Canvas(rng, grounds.earth(rng, shape, materials))
    species = Species(rng, materials, off_colour_share=0.25, on_pale=canvas.is_pale)
    species.bite_chance = 0.5
    reach = direction(rng) * canvas.side_px * rng.uniform(1.2, 2.6)
    canvas.lay(species.leaf(abs(reach)), canvas.anywhere(0.2) - reach * rng.uniform(0.2, 0.8), reach)
    return canvas.photograph(log_uniform(rng, 0.3, 1.5), None)


def _empty(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Any of the other scenes' settings, without a leaf."""
    if rng.random() < 0.5:
        canvas = _desk(rng, shape)
    else:
        canvas = bench(rng, shape, materials, [complex(shape[1], shape[0]) / 2], min(shape), min(shape))
    if rng.random() < 0.25:
        finger(canvas, canvas.anywhere(0.25))
    if rng.random() < 0.3:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1.5), None)


KINDS: dict[str, Callable[[Generator, Shape, Materials], LeafScene]] = {
    "sheet": _sheet,
    "rosette": rosettes,
    "canopy": canopy,
    "field": field,
    "close-up": _close_up,
    "empty": _empty,
    "seedling": seedling,
    "light-box": partial(_sheet, backlit=True),
    "potted": potted,
}

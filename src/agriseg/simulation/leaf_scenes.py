"""Generated photos of leaves, with exact labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from agriseg.imagery.pixels import NODATA
from agriseg.simulation import leaf_grounds as grounds
from agriseg.simulation.leaf_canvas import Canvas, LeafScene
from agriseg.simulation.leaf_cutouts import BACKGROUND, Cutout
from agriseg.simulation.leaf_props import finger, lid, scatter_props
from agriseg.simulation.leaf_shapes import rosette_form, seed_leaf_form
from agriseg.simulation.leaf_species import Materials, Species
from agriseg.simulation.texture import Array, colour, direction, log_uniform, pick

Shape = tuple[int, int]
MOST_PER_LAYER = 45
GOLDEN_ANGLE = np.radians(137.5)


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
            reach = heading * np.exp(1j * rng.normal(0, disorder)) * size_px * _slimness(leaf)
            middle = canvas.anywhere(min(0.45, 0.06 + 0.5 * abs(reach) / canvas.side_px))
            if canvas.lay(leaf, middle - reach / 2, reach, squash=pick(rng, [-1, 1]), apart=apart):
                break
    if rng.random() < 0.08:
        finger(canvas, middle - reach * 0.4)
    if rng.random() < 0.1:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1), None)


def _slimness(leaf: Cutout) -> float:
    """Narrow leaves are laid longer, and broad ones shorter, than the scene's typical length."""
    return float(np.clip((0.6 * leaf.length_px / len(leaf.alpha)) ** 0.35, 0.7, 1.7))


def _desk(rng: Generator, shape: Shape, *, backlit: bool = False) -> Canvas:
    surface = pick(rng, ["paper", "sheet", "table"], [6, 2.5, 0 if backlit else 1.5])
    canvas = Canvas(rng, grounds.paper(rng, shape) if surface == "paper" else grounds.table(rng, shape))
    canvas.shadow_depth *= not backlit
    if surface == "sheet":
        grounds.add_sheet(canvas)
    scatter_props(canvas, on_paper=surface != "table")
    return canvas


def _rosettes(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Young plants from above, in pots, in soil or in a hydroponic tray."""
    across = pick(rng, [1, 2, 3], [8, 1.5, 0.5])
    pitch_px = min(shape) / across * rng.uniform(0.9, 1.1)
    middle = complex(shape[1], shape[0]) / 2 + direction(rng) * pitch_px * rng.uniform(0, 0.14)
    offsets = (np.arange(across) - (across - 1) / 2) * pitch_px
    centres = [middle + complex(x, y) for x in offsets for y in offsets]
    radius_px = pitch_px * (
        rng.uniform(0.3, 0.62) if across > 1 or rng.random() < 0.68 else rng.uniform(0.09, 0.3)
    )
    canvas = _bench(rng, shape, materials, centres, pitch_px, radius_px)
    species = Species(rng, materials, off_colour_share=0.04, on_pale=canvas.is_pale, form=rosette_form(rng))
    species.stalk_width = rng.uniform(0.05, 0.15)
    species.lesion_chance *= 0.2
    species.bite_chance *= 0.3
    most = int(rng.uniform(3.5, 8) if rng.random() < 0.48 else rng.uniform(7, 22))
    most = min(most, int(radius_px / 5) + 2)
    for centre in centres:
        count = max(2, most - int(rng.integers(2)))
        _rosette(
            canvas,
            species,
            centre + direction(rng) * pitch_px * 0.03,
            radius_px * rng.uniform(0.8, 1.1),
            count,
        )
    if rng.random() < 0.08:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.4, max(0.8, min(2.2, radius_px / 50))), None)


def _potted(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """One grown rosette that fills the frame, with leaves of nearly one colour."""
    centre, pitch_px = complex(shape[1], shape[0]) / 2, min(shape) * rng.uniform(1, 1.5)
    radius_px = min(shape) * rng.uniform(0.28, 0.55)
    canvas = _bench(rng, shape, materials, [centre], pitch_px, radius_px, tray_share=0)
    species = Species(rng, materials, off_colour_share=0.02, form=rosette_form(rng))
    species.stalk_width = rng.uniform(0.08, 0.2)
    species.colour_spread *= 0.5
    species.lesion_chance = species.bite_chance = 0
    _rosette(canvas, species, centre + direction(rng) * radius_px * 0.1, radius_px, int(rng.uniform(6, 21)))
    return canvas.photograph(log_uniform(rng, 0.4, 1.8), None)


def _seedling(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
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


def _bench(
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
    compost = _earth(rng, shape, materials)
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
        size = (
            (1 - (1 - smallest) * youth**1.8)
            * min(1, 0.65 + 0.12 * number + 2 / count)
            * rng.uniform(0.85, 1.1)
        )
        share = stalk * size * rng.uniform(0.75, 1.25)
        form = replace(species.form, width=species.form.width * rng.uniform(0.85, 1.1))
        leaf = species.leaf(radius_px * size / (1 + share), stalk=share, form=form, youth=youth * paling)
        squash = pick(rng, [-1, 1]) * (1 if rng.random() < 0.85 else rng.uniform(0.55, 1))
        canvas.lay(
            leaf, centre, heading * radius_px * size, squash=squash, gain=np.exp(rng.normal(0, unevenness))
        )
        heading *= np.exp(1j * spiral * ((np.pi if number == 0 else GOLDEN_ANGLE) + rng.normal(0, 0.17)))


def _earth(rng: Generator, shape: Shape, materials: Materials) -> Array:
    if materials.bare_ground and rng.random() < 0.5:
        ground = grounds.from_photo(rng, shape, pick(rng, materials.bare_ground)) * rng.uniform(0.4, 1.1)
    else:
        ground = grounds.soil(rng, shape)
    return grounds.mossy(rng, ground) if rng.random() < 0.3 else ground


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
    canvas = Canvas(rng, grounds.sky(rng, shape) if against_sky else _earth(rng, shape, materials))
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


def _strew(canvas: Canvas, stock: list[Cutout], length_px: float, layers: float, unevenness: float) -> None:
    """Enough leaves to cover the frame `layers` times, at all tilts, keeping out of each other's light."""
    rng = canvas.rng
    leaf_area_px = 0.65 * stock[0].alpha.sum() * (length_px * _slimness(stock[0]) / stock[0].length_px) ** 2
    count = min(MOST_PER_LAYER, round(layers * canvas.side_px**2 / leaf_area_px))
    heading, disorder = direction(rng), pick(rng, [0.6, 3])
    middles = [canvas.anywhere()]
    for _ in range(count):
        leaf = pick(rng, stock)
        middle = max(
            (canvas.anywhere(-0.05) for _ in range(3)), key=lambda at: min(abs(at - m) for m in middles)
        )
        middles.append(middle)
        reach = (
            heading
            * np.exp(1j * rng.normal(0, disorder))
            * length_px
            * rng.uniform(0.6, 1.2)
            * _slimness(leaf)
        )
        squash = pick(rng, [-1, 1]) * rng.triangular(0.35, 1, 1.25)
        canvas.lay(leaf, middle - reach / 2, reach, squash=squash, gain=np.exp(rng.normal(0, unevenness)))


def _foliage(canvas: Canvas, species: Species, stock: list[Cutout], length_px: float, layers: float) -> None:
    """Two tiers of leaves with stems among them, the lower one darker and softer."""
    rng = canvas.rng
    unevenness = rng.uniform(0.04, 0.28)
    _strew(canvas, stock, length_px * 0.85, layers * 0.55, unevenness)
    canvas.recede(log_uniform(rng, 0.3, 1.8), rng.uniform(0.5, 1))
    if rng.random() < 0.6:
        stem = pick(
            rng,
            [
                species.finish.rgb * np.array([1.4, 1.2, 1], np.float32),
                colour(rng, (0, 45), (0.2, 0.5), (0.2, 0.6)),
            ],
        )
        grounds.add_sticks(canvas, int(rng.integers(1, 6)), length_px * rng.uniform(0.015, 0.05), stem)
    _strew(canvas, stock, length_px, layers * 0.45, unevenness)


def _canopy(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Overlapping leaves of one species: a tree, a crop or a pile."""
    length_px = log_uniform(rng, 0.18, 0.58) * float(np.sqrt(shape[0] * shape[1]))
    species = Species(rng, materials, off_colour_share=0.06)
    stock = _stock(species, length_px)
    canvas = _outdoors(rng, shape, materials, stock, length_px)
    _foliage(canvas, species, stock, length_px, rng.uniform(0.5, 2))
    if rng.random() < 0.45:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1), None)


def _field(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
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
    reach = direction(rng) * length_px * min(1.45, _slimness(leaf))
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


def _close_up(rng: Generator, shape: Shape, materials: Materials) -> LeafScene:
    """Part of one leaf, too large for the frame."""
    canvas = _desk(rng, shape) if rng.random() < 0.65 else Canvas(rng, _earth(rng, shape, materials))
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
        canvas = _bench(rng, shape, materials, [complex(shape[1], shape[0]) / 2], min(shape), min(shape))
    if rng.random() < 0.25:
        finger(canvas, canvas.anywhere(0.25))
    if rng.random() < 0.3:
        canvas.dapple()
    return canvas.photograph(log_uniform(rng, 0.25, 1.5), None)


KINDS: dict[str, Callable[[Generator, Shape, Materials], LeafScene]] = {
    "sheet": _sheet,
    "rosette": _rosettes,
    "canopy": _canopy,
    "field": _field,
    "close-up": _close_up,
    "empty": _empty,
    "seedling": _seedling,
    "light-box": partial(_sheet, backlit=True),
    "potted": _potted,
}

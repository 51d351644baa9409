"""Outlines and veins of invented species. Points are x + iy, with the stalk at 0 and the tip at 1."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from agriseg.simulation.texture import Array, log_uniform, pick, wobble

SIDE_POINTS = 160


@dataclass(frozen=True)
class Form:
    """What the leaves of one species share. Lengths are shares of the blade's length."""

    width: float
    base_taper: float  # 0.5 is round, 1 is a wedge, more is drawn out.
    tip_taper: float
    heart: float = 0  # How far the base bulges back past the stalk.
    notch: float = 0  # The same at the tip, as in brassica seed leaves.
    point: float = 0  # A drip tip.
    teeth: int = 0
    tooth_depth: float = 0
    lobes: int = 0  # Along each side, as in an oak.
    fingers: int = 0  # Around the stalk, as in a maple.
    lobe_depth: float = 0
    vein_pairs: int = 6  # 0 gives the parallel veins of grasses.
    waviness: float = 0.01


def random_form(rng: Generator) -> Form:
    between = rng.uniform
    forms = [
        Form(between(0.3, 0.7), between(0.5, 1), between(0.5, 1.1), point=between(0, 0.15)),
        Form(between(0.6, 1.05), between(0.35, 0.55), between(0.6, 1.1), point=between(0, 0.2)),
        Form(
            between(0.8, 1.25), between(0.3, 0.5), between(0.7, 1.2), between(0.2, 0.6), point=between(0, 0.2)
        ),
        Form(between(0.1, 0.3), between(0.5, 1), between(0.7, 1.3)),
        Form(between(0.4, 0.8), between(0.5, 1), between(0.5, 0.8), lobes=int(rng.integers(3, 7))),
        Form(1, 1, between(0.6, 1.4), fingers=pick(rng, [3, 3, 5, 5, 7])),
        rosette_form(rng),
    ]
    if rng.random() < 0.06:
        return Form(between(0.03, 0.12), between(0.05, 0.3), between(0.3, 0.7), vein_pairs=0, waviness=0.002)
    toothed = rng.random() < 0.4
    return replace(
        pick(rng, forms, [4, 4, 3.5, 2, 1, 1.7, 1]),
        teeth=int(rng.integers(8, 32)) * toothed,
        tooth_depth=log_uniform(rng, 0.008, 0.04),
        lobe_depth=between(0.15, 0.6),
        vein_pairs=int(rng.integers(4, 11)),
        waviness=log_uniform(rng, 0.004, 0.02),
    )


def rosette_form(rng: Generator) -> Form:
    """Round, oval or spoon-shaped, like cress, tobacco and cabbage seedlings."""
    return Form(
        width=rng.uniform(0.6, 1) if rng.random() < 0.7 else rng.uniform(0.33, 0.6),
        base_taper=rng.uniform(0.45, 0.6) if rng.random() < 0.55 else rng.uniform(0.6, 1.2),
        tip_taper=rng.uniform(0.42, 0.72),
        teeth=int(rng.integers(5, 13)) * (rng.random() < 0.3),
        tooth_depth=rng.uniform(0.01, 0.035),
        lobes=int(rng.integers(3, 6)) * (rng.random() < 0.05),
        lobe_depth=rng.uniform(0.2, 0.5),
        vein_pairs=int(rng.integers(3, 7)),
        waviness=log_uniform(rng, 0.004, 0.02),
    )


def seed_leaf_form(rng: Generator) -> Form:
    if rng.random() < 0.55:
        return Form(
            rng.uniform(1.2, 1.7), rng.uniform(0.45, 0.7), 0.4, notch=rng.uniform(0.3, 0.6), vein_pairs=2
        )
    return Form(rng.uniform(0.6, 1), 0.5, 0.5, vein_pairs=2)


def blade(rng: Generator, form: Form) -> tuple[Array, list[tuple[Array, float]]]:
    """One leaf of a species: its outline, and its veins with their widths relative to the midrib."""
    sides = [_palmate_side(rng, form) if form.fingers else _pinnate_side(rng, form) for _ in range(2)]
    veins = [(np.linspace(0, end, 12) + 0j, width) for end, width in ((0.97, 0.4), (0.7, 0.7), (0.4, 1.0))]
    for sign, side in zip((1, -1), sides, strict=True):
        veins += [(path.real + sign * 1j * path.imag, width) for path, width in _side_veins(rng, form, side)]
    outline = np.concatenate([_with_teeth(sides[0], form), _with_teeth(sides[1], form).conj()[::-1]])
    ripple = wobble(rng, len(outline), 14) + 1j * wobble(rng, len(outline), 14)
    outline = outline + form.waviness * ripple * np.clip(np.abs(outline.imag) * 8, 0, 1)
    bend = rng.normal(0, 0.08)
    return outline + 1j * bend * outline.real**2, [(p + 1j * bend * p.real**2, width) for p, width in veins]


def _pinnate_side(rng: Generator, form: Form) -> Array:
    along = (1 - np.cos(np.linspace(0, np.pi, SIDE_POINTS))) / 2
    half = along ** (form.base_taper * rng.uniform(0.9, 1.1))
    half *= (1 - along) ** (form.tip_taper * rng.uniform(0.9, 1.1))
    half /= half.max()
    x = along + np.sqrt(half) * (form.notch * along**3 - form.heart * (1 - along) ** 3) * 1.3
    x += form.point * np.exp(-half * 6) * along**4
    if form.lobes:
        half *= 1 - form.lobe_depth * (1 - np.abs(np.sin(np.pi * (along * form.lobes + rng.uniform(0, 0.3)))))
    return np.asarray(x / (1 + form.point) + 0.5j * half * form.width * rng.uniform(0.88, 1.12))


def _palmate_side(rng: Generator, form: Form) -> Array:
    angle = np.linspace(0.97 * np.pi, 0, SIDE_POINTS)
    from_finger = np.abs((angle / _finger_spacing(form) + 0.5) % 1 - 0.5) * 2
    reach = 0.66 + 0.34 * np.cos(angle * rng.uniform(0.9, 1.1))
    reach *= 1 - form.lobe_depth * from_finger**form.tip_taper
    return np.asarray(reach * np.clip((0.97 * np.pi - angle) * 2.5, 0, 1) ** 0.5 * np.exp(1j * angle))


def _finger_spacing(form: Form) -> float:
    return 4.6 / (form.fingers + 0.6)


def _with_teeth(side: Array, form: Form) -> Array:
    if not form.teeth:
        return side
    step = np.gradient(side)
    travelled = np.cumsum(np.abs(step))
    saw = (travelled / travelled[-1] * form.teeth) % 1 - 0.5
    depth = form.tooth_depth * np.clip(side.imag * 6, 0, 1)
    return np.asarray(side + 1j * step / (np.abs(step) + 1e-9) * saw * depth)


def _side_veins(rng: Generator, form: Form, side: Array) -> list[tuple[Array, float]]:
    if not form.vein_pairs:
        return [(side.real[::8] + 1j * side.imag[::8] * share, 0.3) for share in (0.25, 0.5, 0.75)]
    steps = np.linspace(0, 1, 7)
    if form.fingers:
        mains = [(steps * np.exp(1j * _finger_spacing(form) * n), 0.7) for n in range(form.fingers // 2 + 1)]
    else:
        mains = []
        places = np.arange(form.vein_pairs) + rng.uniform(0, 0.5, form.vein_pairs)
        for start in places / form.vein_pairs * 0.85:
            end = side[int(SIDE_POINTS * (0.33 + 0.6 * start))]
            run = end.real - start * 0.9
            mains.append((start * 0.9 + run * steps**1.5 + 0.95j * end.imag * steps**0.9, 0.45))
        if form.heart:
            mains.append((steps * side[SIDE_POINTS // 6], 0.45))
    twigs = [
        (np.array([path[n], path[n] + (path[n + 1] - path[n]) * np.exp(1j * turn) * 1.3]), 0.2)
        for path, _ in mains
        for n, turn in zip((2, 3, 4), rng.choice([-0.9, 0.9], 3), strict=True)
    ]
    return mains + twigs

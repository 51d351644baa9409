"""Single leaves with transparency: painted or cut from a photo, then stalked, spotted or eaten."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from agriseg.simulation.leaf_shapes import Form, blade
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

CLASSES = ("background", "leaf", "lesion")
BACKGROUND, LEAF, LESION = range(3)


@dataclass(frozen=True)
class Cutout:
    """A leaf that points right from `base` (x + iy). `rgb` and `classes` carry on past its edge."""

    rgb: Array
    alpha: Array
    classes: Array
    base: complex

    @property
    def length_px(self) -> float:
        return float(self.alpha.shape[1] - self.base.real)

    @property
    def slimness(self) -> float:
        """Narrow leaves are laid this much longer, and broad ones shorter, than a scene's typical length."""
        return float(np.clip((0.6 * self.length_px / len(self.alpha)) ** 0.35, 0.7, 1.7))

    @property
    def mean_colour(self) -> Array:
        return np.array(cv2.mean(self.rgb, (self.alpha > 0.5).view(np.uint8))[:3], np.float32)


@dataclass(frozen=True)
class Finish:
    """The surface that the leaves of one species share."""

    rgb: Array
    vein_contrast: float
    vein_width: float
    puckering: float
    gloss: float
    mottling: float


def green(rng: Generator) -> Array:
    boxes = [
        ((80, 125), (0.35, 0.8), (0.25, 0.7)),
        ((65, 95), (0.5, 0.95), (0.4, 0.85)),
        ((90, 135), (0.22, 0.6), (0.12, 0.35)),
        ((105, 165), (0.15, 0.5), (0.3, 0.75)),
    ]
    return colour(rng, *pick(rng, boxes, [5, 2.5, 2.5, 1.5]))


def off_colour(rng: Generator) -> Array:
    """Yellow, dried, red, or nearly black against the light."""
    boxes = [
        ((45, 68), (0.5, 0.9), (0.45, 0.85)),
        ((20, 55), (0.3, 0.75), (0.2, 0.6)),
        ((-40, 15), (0.3, 0.7), (0.2, 0.55)),
        ((50, 150), (0, 0.6), (0.03, 0.18)),
    ]
    return colour(rng, *pick(rng, boxes, [2, 3, 1, 4]))


def random_finish(rng: Generator, rgb: Array) -> Finish:
    return Finish(
        rgb,
        vein_contrast=log_uniform(rng, 0.08, 0.8) * (1 if rng.random() < 0.88 else -0.5),
        vein_width=rng.uniform(0.007, 0.022),
        puckering=log_uniform(rng, 0.03, 0.35),
        gloss=log_uniform(rng, 0.02, 0.4),
        mottling=log_uniform(rng, 0.02, 0.1),
    )


def paint_leaf(rng: Generator, form: Form, finish: Finish, length_px: float) -> Cutout:
    outline, veins = blade(rng, form)
    outline = outline * length_px
    base = complex(2 - outline.real.min(), 2 - outline.imag.min())
    outline = outline + base
    shape = int(outline.imag.max()) + 3, int(outline.real.max()) + 3
    alpha = coverage(shape, [outline])
    midrib_px = finish.vein_width * length_px
    vein = coverage(shape, lines=[(base + path * length_px, width * midrib_px) for path, width in veins])
    vein *= min(1, 0.4 + midrib_px / 2) * ramp(noise(rng, shape, length_px / 4), -3, 1)
    midrib = base + veins[0][0] * length_px
    across = np.arange(shape[0])[:, None] - np.interp(np.arange(shape[1]), midrib.real, midrib.imag)
    light = _relief(rng, finish, vein, across.astype(np.float32) / length_px, length_px)
    patches = ramp(noise(rng, shape, length_px / 2), -1, 3) * finish.mottling * 8
    rgb = mix(fill(shape, finish.rgb), finish.rgb * np.array([1.4, 1.15, 0.8], np.float32), patches)
    pale = finish.rgb * 1.3 + np.array([0.2, 0.2, 0.1], np.float32)
    vein_rgb = pale if finish.vein_contrast > 0 else finish.rgb * 0.4
    rgb = mix(rgb, vein_rgb, vein * abs(finish.vein_contrast))
    rim = (1 - blur(alpha, 0.6 + length_px / 120)) * rng.normal(0.1, 0.4)
    rgb = shade(rgb, np.exp(light + rim + finish.mottling * fractal_noise(rng, shape, length_px / 6, 0.85)))
    rgb = mix(rgb, np.array([0.85, 0.92, 0.95], np.float32), ramp(light, 0, 0.5) * finish.gloss)
    return Cutout(rgb, alpha, np.full(shape, LEAF, np.uint8), base)


def _relief(rng: Generator, finish: Finish, vein: Array, across: Array, length_px: float) -> Array:
    """Log brightness of a blade that is folded along its midrib, billows, and bulges between its veins."""
    sun = direction(rng)
    grooves = blur(vein, 0.6 + length_px / 60)
    slope = sun.real * cv2.Sobel(grooves, -1, 1, 0) + sun.imag * cv2.Sobel(grooves, -1, 0, 1)
    fold = np.tanh(across * 80) * np.exp(-np.abs(across) * rng.uniform(0, 6)) * rng.normal(0, 0.11)
    billows = fractal_noise(rng, vein.shape, length_px / 2.5, 0.45) * rng.uniform(0.03, 0.15)
    puckers = slope * (0.6 * finish.puckering / (float(slope.std()) + 1e-3))
    return np.asarray(puckers + fold + billows, np.float32)


def cut_out(rgb: Array, mask: Array, classes: Array) -> Cutout:
    """Lift a leaf off a uint8 photo and lay it along its axis of symmetry. `mask` must hold no ground."""
    size = 64 / max(mask.shape)
    small = cv2.resize(mask.astype(np.float32), None, fx=size, fy=size, interpolation=cv2.INTER_AREA)
    angle = max(range(0, 360, 4), key=lambda degrees: _axis_score(small, degrees))
    turn, shape = _turn_and_crop(mask, angle)
    alpha = cv2.warpAffine(mask.astype(np.float32), turn, shape)
    # Spread the leaf's own pixels outwards, so that no trace of the old ground blends into its edge.
    _, nearest = cv2.distanceTransformWithLabels(
        (~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    source = nearest.astype(np.intp) - 1
    colours = cv2.warpAffine(rgb[mask][source], turn, shape, borderMode=cv2.BORDER_REPLICATE)
    labels = cv2.warpAffine(
        classes[mask][source], turn, shape, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    start = alpha[:, : 4 + shape[0] // 20].sum(axis=1)
    base = complex(2, np.average(np.arange(shape[1]), weights=start))
    return Cutout(to_floats(colours), ramp(blur(alpha, 0.8), 0.2, 0.8), labels, base)


def _turn_and_crop(mask: Array, degrees: float) -> tuple[Array, tuple[int, int]]:
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    points = np.argwhere(mask)[:, ::-1] @ turn[:, :2].T
    turn[:, 2] = 2 - points.min(axis=0)
    width, height = np.ptp(points, axis=0).astype(int) + 5
    return turn, (int(width), int(height))


def _axis_score(mask: Array, degrees: float) -> float:
    turned = cv2.warpAffine(mask, *_turn_and_crop(mask > 0, degrees))
    symmetry = np.minimum(turned, turned[::-1]).sum() / turned.sum()
    weight_at_base = turned[:, : turned.shape[1] // 2].sum() / turned.sum()
    return float(symmetry + 0.15 * np.log(turned.shape[1] / turned.shape[0]) + 0.05 * weight_at_base)


def resized(leaf: Cutout, length_px: float) -> Cutout:
    height, width = leaf.alpha.shape
    scale = length_px / leaf.length_px
    size = max(3, round(width * scale)), max(3, round(height * scale))
    method = cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR
    return Cutout(
        cv2.resize(leaf.rgb, size, interpolation=method),
        cv2.resize(leaf.alpha, size, interpolation=method),
        cv2.resize(leaf.classes, size, interpolation=cv2.INTER_NEAREST_EXACT),
        leaf.base * scale,
    )


def recoloured(leaf: Cutout, rgb: Array) -> Cutout:
    """Move the mean colour to `rgb`: brightness by a gain and hue by a shift, which spares weak channels."""
    mean = leaf.mean_colour + 1e-3
    gain = float(rgb.sum() / mean.sum())
    matrix = np.eye(3) * gain + np.outer(rgb - mean * gain, np.ones(3) / mean.sum())
    return replace(leaf, rgb=cv2.transform(leaf.rgb, matrix))


def reskinned(leaf: Cutout, donor: Cutout) -> Cutout:
    """Stretch the surface of `donor` over the outline of `leaf`, column by column."""
    height, width = leaf.alpha.shape
    columns = np.linspace(0.1, 0.9, width) * donor.alpha.shape[1]
    top, bottom = _column_ends(leaf.alpha)
    donor_top, donor_bottom = (ends[columns.astype(int)] for ends in _column_ends(donor.alpha))
    share = np.clip((np.arange(height)[:, None] - top) / (bottom - top + 1), 0, 1) * 0.94 + 0.03
    y = (donor_top + share * (donor_bottom - donor_top)).astype(np.float32)
    x = np.tile(columns.astype(np.float32), (height, 1))
    rgb = cv2.remap(donor.rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    classes = cv2.remap(donor.classes, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return replace(leaf, rgb=rgb, classes=classes)


def _column_ends(alpha: Array) -> tuple[Array, Array]:
    inside = alpha > 0.5
    top, bottom = inside.argmax(axis=0), len(inside) - 1 - inside[::-1].argmax(axis=0)
    smooth = blur(np.dstack([top, bottom]).astype(np.float32), len(top) / 30)
    return smooth[0, :, 0], smooth[0, :, 1]


def with_stalk(rng: Generator, leaf: Cutout, length_px: float, width_px: float) -> Cutout:
    """Add a petiole, which widens into the blade and carries on as its midrib."""
    start = leaf.base - length_px + 1j * length_px * rng.normal(0, 0.08)
    left = max(0, int(width_px + 2 - start.real))
    rise = max(0, int(width_px + 2 - min(start.imag, leaf.alpha.shape[0] - start.imag)))
    rgb, classes = (
        cv2.copyMakeBorder(a, rise, rise, left, 0, cv2.BORDER_REPLICATE) for a in (leaf.rgb, leaf.classes)
    )
    alpha = cv2.copyMakeBorder(leaf.alpha, rise, rise, left, 0, cv2.BORDER_CONSTANT)
    start, joint = start + complex(left, rise), leaf.base + complex(left, rise)
    steps = np.linspace(0, 1, 10)
    path = start + (joint - start).real * steps + 1j * (joint - start).imag * (1 - (1 - steps) ** 2)
    half = 0.5j * width_px * (1 + rng.uniform(0, 1) * steps**6)
    outline = np.concatenate([path + half, [joint + 0.3 * leaf.length_px], (path - half)[::-1]])
    stalk = coverage(alpha.shape, [outline])
    paleness = rng.uniform(0, 1)
    stalk_rgb = leaf.mean_colour * (0.9 + 0.4 * paleness) + np.array([0.12, 0.1, 0.05], np.float32) * paleness
    fading = ramp(
        np.arange(alpha.shape[1], dtype=np.float32), joint.real + 0.2 * leaf.length_px, joint.real - 1
    )
    rgb = mix(rgb, stalk_rgb, np.maximum(blur(stalk, 0.6) * fading, (stalk > 0) * (1 - alpha)))
    classes[(stalk > 0) & (alpha < 0.5)] = LEAF
    return Cutout(rgb, np.maximum(alpha, stalk), classes, start)


def _spots(rng: Generator, leaf: Cutout, where: Array, count: int, largest: float) -> Array:
    """Coverage of ragged spots centred in `where`, with radii up to `largest` of the leaf's size."""
    places = np.argwhere(where[::2, ::2]) * 2
    if not len(places):
        return np.zeros_like(leaf.alpha)
    size_px, roughness = float(np.sqrt(leaf.alpha.sum())), log_uniform(rng, 0.06, 0.28)
    outlines = [
        blob(rng, complex(col, row), max(0.8, size_px * largest * log_uniform(rng, 0.2, 1)), roughness)
        for row, col in rng.choice(places, count)
    ]
    return coverage(leaf.alpha.shape, outlines)


def with_lesions(rng: Generator, leaf: Cutout) -> Cutout:
    """Brown, rusty or grey spots with a dark edge, often in a yellow halo."""
    count = int(log_uniform(rng, 1, 30))
    spots = _spots(rng, leaf, leaf.alpha > 0.5, count, rng.uniform(0.07, 0.2) / count**0.35)
    spread_px = 0.8 + leaf.length_px * rng.uniform(0.004, 0.02)
    halo = ramp(blur(spots, spread_px), 0, 0.5) * rng.uniform(0, 0.9)
    rgb = mix(leaf.rgb, colour(rng, (48, 65), (0.6, 0.9), (0.5, 0.8)), halo)
    edge = colour(rng, (12, 42), (0.5, 0.9), (0.15, 0.7))
    middle = colour(rng, (20, 42), (0.2, 0.8), (0.3, 0.8))
    dead = mix(fill(rgb.shape, edge), middle, ramp(blur(spots, spread_px), 0.6, 1))
    dead = shade(dead, 1 + 0.15 * fractal_noise(rng, rgb.shape, 8, 0.9))
    classes = np.where(spots > 0.5, np.uint8(LESION), leaf.classes)
    return replace(leaf, rgb=mix(rgb, dead, blur(spots, 0.6)), classes=classes)


def eaten(rng: Generator, leaf: Cutout) -> Cutout:
    """Holes and bites out of the edge. Scraps that come loose are dropped, as they would be."""
    count = int(log_uniform(rng, 1, 35))
    gone = _spots(rng, leaf, leaf.alpha > 0.5, count, rng.uniform(0.05, 0.2) / count**0.3)
    if rng.random() < 0.5:
        edge = (leaf.alpha > 0.1) & (leaf.alpha < 0.9)
        gone = np.maximum(gone, _spots(rng, leaf, edge, int(rng.integers(1, 5)), 0.2))
    alpha = leaf.alpha * (1 - gone)
    pieces, piece, stats, _ = cv2.connectedComponentsWithStats((alpha > 0.5).view(np.uint8))
    if pieces < 2:
        return leaf
    main = (piece == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
    alpha *= cv2.dilate(main, np.ones((3, 3), np.uint8))
    scar = ramp(blur(gone, 1), 0, 0.5) * max(0, rng.uniform(-0.6, 0.8))
    return replace(leaf, rgb=mix(leaf.rgb, colour(rng, (20, 45), (0.4, 0.8), (0.15, 0.5)), scar), alpha=alpha)

"""Things that share a photo with leaves and must not be measured: scale references, writing, fingers."""

import cv2
import numpy as np

from agriseg.simulation.leaf_canvas import Canvas
from agriseg.simulation.leaf_grounds import CIRCLE, SQUARE, rounded_square
from agriseg.simulation.texture import (
    Array,
    blur,
    colour,
    coverage,
    direction,
    fill,
    fractal_noise,
    log_uniform,
    mix,
    pick,
    shade,
    to_floats,
)


def _ink(canvas: Canvas) -> Array:
    return colour(canvas.rng, (0, 360), (0, 0.3), (0.02, 0.28))


def _corners(canvas: Canvas) -> tuple[Array, complex]:
    """The corners of a large rectangle, and the direction of its top edge."""
    rng = canvas.rng
    half = canvas.centre * rng.uniform(0.6, 0.9)
    turn = complex(np.exp(1j * rng.normal(0, 0.05)))
    return canvas.centre + (SQUARE.real * half.real + 1j * SQUARE.imag * half.imag) * turn, turn


def _box(centre: complex, half_length: complex, aspect: float) -> Array:
    return np.asarray(centre + half_length * (SQUARE.real + 1j * SQUARE.imag * aspect))


def _nearly_level(canvas: Canvas) -> complex:
    return complex(1j ** canvas.rng.integers(4) * np.exp(1j * canvas.rng.normal(0, 0.12)))


def dots(canvas: Canvas) -> None:
    corners, _ = _corners(canvas)
    radius_px = canvas.side_px * log_uniform(canvas.rng, 0.005, 0.028)
    frame = [(np.append(corners, corners[0]), 0.7)] if canvas.rng.random() < 0.25 else []
    canvas.cover(_ink(canvas), coverage(canvas.shape, [c + CIRCLE * radius_px for c in corners], frame))


def markers(canvas: Canvas) -> None:
    """Squares of 6 × 6 cells with a black border, like ArUco's."""
    corners, turn = _corners(canvas)
    if canvas.rng.random() < 0.3:
        corners = np.array([canvas.anywhere() for _ in range(canvas.rng.integers(1, 7))])
    cell = turn * canvas.side_px * log_uniform(canvas.rng, 0.006, 0.04)
    cells = []
    for corner in corners:
        black = np.pad(canvas.rng.random((4, 4)) < 0.5, 1, constant_values=True)
        cells += [
            corner + cell * (complex(col, row) - 2.5 - 2.5j + SQUARE / 2) for row, col in np.argwhere(black)
        ]
    canvas.cover(_ink(canvas), coverage(canvas.shape, cells))


def square(canvas: Canvas) -> None:
    rng = canvas.rng
    boxes = [
        ((-15, 12), (0.6, 0.95), (0.5, 0.95)),
        ((190, 330), (0.5, 0.9), (0.3, 0.9)),
        ((0, 360), (0, 0.2), (0, 0.2)),
    ]
    outline = _box(canvas.anywhere(0.08), _nearly_level(canvas) * canvas.side_px * rng.uniform(0.025, 0.1), 1)
    canvas.cover(colour(rng, *pick(rng, boxes, [4, 1, 1])), coverage(canvas.shape, [outline]))


def coin(canvas: Canvas) -> None:
    """A coin, a cap or a screw head."""
    rng = canvas.rng
    radius_px = canvas.side_px * rng.uniform(0.02, 0.08)
    centre = canvas.anywhere()
    rgb = colour(rng, *pick(rng, [((20, 50), (0, 0.55), (0.35, 0.9)), ((170, 380), (0.3, 0.9), (0.15, 0.9))]))
    ring = coverage(canvas.shape, lines=[(centre + CIRCLE * radius_px * 0.85, radius_px / 8)])
    face = shade(
        fill(canvas.shape, rgb), 1 - 0.3 * ring + 0.1 * fractal_noise(rng, canvas.shape, radius_px, 0.8)
    )
    canvas.cover(face, coverage(canvas.shape, [centre + CIRCLE * radius_px]), radius_px)


def lid(canvas: Canvas) -> None:
    """Green plastic, round or square and often cut by the frame: being green does not make a leaf."""
    rng = canvas.rng
    radius_px = canvas.side_px * log_uniform(rng, 0.03, 0.14)
    centre = canvas.centre * (1 + rng.uniform(0.75, 1.1) * direction(rng))
    outline = radius_px * pick(rng, [CIRCLE, np.append(SQUARE, SQUARE[0]) * direction(rng)], [3, 1])
    rings = [(centre + outline * rng.uniform(0.5, 1), radius_px * rng.uniform(0.04, 0.2)) for _ in range(2)]
    light = 1 + rng.uniform(-0.6, 0.6) * coverage(canvas.shape, lines=rings)
    light += 0.12 * fractal_noise(rng, canvas.shape, radius_px, 0.4)
    face = shade(fill(canvas.shape, colour(rng, (115, 180), (0.25, 0.9), (0.15, 0.8))), light)
    canvas.cover(face, coverage(canvas.shape, [centre + outline]), radius_px)


def tag(canvas: Canvas) -> None:
    """A plant label, a strip of tape or a clamp, in any colour: straight sides do not make a leaf."""
    rng = canvas.rng
    centre = canvas.centre * (1 + rng.uniform(0.45, 1.05) * direction(rng))
    half = pick(rng, [direction(rng), _nearly_level(canvas)]) * canvas.side_px * log_uniform(rng, 0.04, 0.25)
    aspect = log_uniform(rng, 0.12, 0.8)
    boxes = [
        ((70, 180), (0.3, 0.9), (0.2, 0.85)),
        ((0, 360), (0.3, 0.9), (0.3, 1)),
        ((0, 360), (0, 0.4), (0, 0.25)),
    ]
    alpha = coverage(canvas.shape, [_box(centre, half, aspect)])
    strokes = []
    for x in np.linspace(-0.7, 0.7, rng.integers(7)):
        scribble = x + rng.normal(0, 0.07, 4) + 0.6j * aspect * rng.uniform(-1, 1, 4)
        strokes.append((centre + half * scribble, 1 + abs(half) / 60))
    light = 1 + rng.uniform(-0.8, 0.4) * coverage(canvas.shape, lines=strokes)
    light += rng.uniform(0, 0.15) * fractal_noise(rng, canvas.shape, abs(half), 0.4)
    canvas.cover(shade(fill(canvas.shape, colour(rng, *pick(rng, boxes))), light), alpha, abs(half))


def colour_chart(canvas: Canvas) -> None:
    rng = canvas.rng
    centre, cell = canvas.anywhere(0.05), _nearly_level(canvas) * canvas.side_px * rng.uniform(0.025, 0.06)
    picture = fill(canvas.shape, _ink(canvas))
    for row, col in np.ndindex(4, 6):
        patch = centre + cell * (complex(col - 2.5, row - 1.5) + SQUARE * 0.4)
        points = np.stack([patch.real, patch.imag], axis=1).astype(np.int32)
        cv2.fillConvexPoly(picture, points, colour(rng, (0, 360), (0, 0.9), (0.3, 0.95)).tolist())
    canvas.cover(blur(picture, 0.6), coverage(canvas.shape, [_box(centre, cell * 3.2, 0.7)]))


def ruler(canvas: Canvas) -> None:
    rng = canvas.rng
    turn = _nearly_level(canvas)
    centre = canvas.centre + 1j * turn * min(canvas.shape) * rng.uniform(0.3, 0.48)
    half, aspect = turn * canvas.side_px * rng.uniform(0.25, 0.7), rng.uniform(0.06, 0.14)
    rgb = colour(rng, (0, 360), pick(rng, [(0, 0.1), (0.2, 0.7)]), (0.45, 1))
    canvas.cover(rgb, coverage(canvas.shape, [_box(centre, half, aspect)]), 15)
    ticks = [
        (centre + half * (x + 1j * aspect * np.array([-1, -0.6 if n % 5 else -0.1])), 0.6)
        for n, x in enumerate(np.linspace(-0.95, 0.95, 61))
    ]
    canvas.cover(_ink(canvas), coverage(canvas.shape, lines=ticks))


def writing(canvas: Canvas) -> None:
    """A sample's name in pen or print, sometimes on a label."""
    rng = canvas.rng
    text = "".join(rng.choice(list("ABCDEGHKMPRSTabdeghmnorst0123456789  -."), rng.integers(2, 12)))
    font = pick(rng, [cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, cv2.FONT_HERSHEY_TRIPLEX])
    strip = np.zeros((48, 24 * len(text)), np.uint8)
    cv2.putText(strip, text, (4, 34), font, 1, 255, int(rng.integers(1, 4)))
    scrawl = rng.uniform(0, 2)
    y, x = (
        grid + scrawl * fractal_noise(rng, strip.shape, 12) for grid in np.indices(strip.shape, np.float32)
    )
    letters = blur(to_floats(cv2.remap(strip, x, y, cv2.INTER_LINEAR)), 0.7)
    step = _nearly_level(canvas) * canvas.side_px * log_uniform(rng, 0.0008, 0.003)
    centre = canvas.anywhere(0.05)
    if rng.random() < 0.4:
        label = _box(centre, step * strip.shape[1] * 0.55, 70 / strip.shape[1])
        canvas.cover(colour(rng, (150, 420), (0, 0.6), (0.8, 1)), coverage(canvas.shape, [label]), 20)
    origin = centre - step * complex(strip.shape[1], 48) / 2
    warp = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    pen = _ink(canvas) if rng.random() < 0.6 else colour(rng, (210, 365), (0.6, 0.9), (0.3, 0.7))
    canvas.cover(pen, cv2.warpAffine(letters, warp, canvas.shape[::-1]))


def grid(canvas: Canvas) -> None:
    """Graph paper."""
    turn, pitch_px = _nearly_level(canvas), canvas.side_px * log_uniform(canvas.rng, 0.025, 0.1)
    ends = np.array([-1, 1]) * canvas.side_px
    offsets = np.arange(-canvas.side_px, canvas.side_px, pitch_px)
    lines = [
        (canvas.centre + way * (ends + 1j * offset), 0.5) for way in (turn, 1j * turn) for offset in offsets
    ]
    canvas.cover(
        colour(canvas.rng, (120, 380), (0, 0.7), (0.1, 0.6)), coverage(canvas.shape, lines=lines) * 0.5
    )


def edges(canvas: Canvas) -> None:
    """The dark border of a scanner's lid, or the corner of a tray, reaching into the frame."""
    rng = canvas.rng
    turn, size_px = _nearly_level(canvas), canvas.side_px * log_uniform(rng, 0.12, 1)
    offset = canvas.side_px * complex(rng.uniform(0.3, 0.5), rng.uniform(-0.5, 0.5))
    centre = canvas.centre + turn * (size_px + offset)
    outline = centre + turn * size_px * rounded_square(12)
    if rng.random() < 0.5:
        alpha = coverage(canvas.shape, [outline])
    else:
        alpha = coverage(canvas.shape, lines=[(np.append(outline, outline[0]), rng.uniform(1, 7))])
    canvas.cover(colour(rng, (0, 360), (0, 0.25), (0.02, 0.7)), blur(alpha, rng.uniform(0, 2)))


def dirt(canvas: Canvas) -> None:
    rng = canvas.rng
    specks = [canvas.anywhere() + CIRCLE[::11] * log_uniform(rng, 0.3, 2) for _ in range(rng.integers(3, 40))]
    canvas.cover(colour(rng, (15, 45), (0, 0.6), (0.1, 0.5)), coverage(canvas.shape, specks))


def finger(canvas: Canvas, tip: complex) -> None:
    """A finger that reaches `tip` from outside the frame."""
    rng = canvas.rng
    outwards = tip - canvas.centre + direction(rng) * canvas.side_px * 0.1
    outwards /= abs(outwards)
    width_px = canvas.side_px * rng.uniform(0.07, 0.19)
    steps = np.linspace(0, 1, 8)
    path = tip + outwards * (width_px / 2 + canvas.side_px * (steps + 1j * rng.normal(0, 0.3) * steps**2))
    alpha = coverage(canvas.shape, lines=[(path, width_px), (path[2:], width_px * 1.25)])
    rgb = colour(rng, (5, 28), (0.22, 0.55), (0.3, 0.95))
    nail = tip + outwards * width_px * (0.5 + 0.4 * CIRCLE.real + 0.3j * CIRCLE.imag)
    nail_rgb = rgb * 0.6 + np.array([0.4, 0.3, 0.32], np.float32)
    skin = mix(fill(canvas.shape, rgb), nail_rgb, coverage(canvas.shape, [nail]))
    roundness = 0.2 + 0.85 * blur(alpha, width_px / 4) + 0.05 * fractal_noise(rng, canvas.shape, 30, 0.7)
    canvas.cover(shade(skin, roundness), alpha, width_px * 2)


def scatter_props(canvas: Canvas, on_paper: bool) -> None:
    """Add a random few of the things found beside leaves, on a sheet or on a bench."""
    chances = {square: 0.15, coin: 0.12, ruler: 0.13, writing: 0.25, edges: 0.25, colour_chart: 0.04}
    chances |= {tag: 0.3, lid: 0.08}
    if on_paper:
        chances = {grid: 0.06, dirt: 0.25, dots: 0.25, markers: 0.15} | chances
    for prop, chance in chances.items():
        if canvas.rng.random() < chance:
            prop(canvas)

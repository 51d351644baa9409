"""Four dark dots whose centres are the corners of a square, as LeafByte's users print them."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import (
    NoScale,
    Points,
    Scale,
    fit_plane,
    plane_variants,
    project,
    rectangle,
    side_lengths,
)

MAX_CANDIDATES = 14
DOT_SHARE_OF_SIDE = (0.006, 0.15)
MAX_SIZE_RATIO = 1.6
MAX_STRETCH = 0.1
"""Round dots that come out this much longer than wide in the square's plane mark some other shape."""


@dataclass(frozen=True)
class _Dot:
    centre: Points
    outline: Points
    diameter: float


def find_dots(photo: Pyramid, side_cm: float) -> Scale | NoScale:
    square = rectangle(0, 0, side_cm, side_cm)
    dots = sorted(_round_dark_spots(photo), key=lambda dot: -dot.diameter)[:MAX_CANDIDATES]
    found = list(filter(_marks_a_square, map(_clockwise, combinations(dots, 4))))
    if not found:
        return NoScale("four dark dots at the corners of a square were not found")
    found.sort(key=lambda four: -cv2.contourArea(_centres(four).astype(np.float32)))
    centres = _centres(found[0])
    # Spots on the leaf can happen to form a small square; a second one of like size is a real doubt.
    spans = [np.ptp(_centres(four), axis=0).max() for four in found]
    if any(span > spans[0] / 2 for span in spans[1:]):
        return NoScale("the dots in the photo form more than one square")
    to_cm = np.asarray(cv2.getPerspectiveTransform(centres.astype(np.float32), square.astype(np.float32)))
    variants = plane_variants(centres, square, max(0.5 * photo.reduction, 0.05 * found[0][0].diameter))
    return Scale(f"dots:{side_cm:g}cm", to_cm, variants, centres, tuple(dot.outline for dot in found[0]))


def _round_dark_spots(photo: Pyramid) -> list[_Dot]:
    grey = cv2.cvtColor(photo.overview, cv2.COLOR_RGB2GRAY)
    reach = max(grey.shape) // 8 | 1
    surroundings = cv2.blur(grey, (reach, reach))
    dark = cv2.compare(grey, cv2.convertScaleAbs(surroundings, alpha=0.65), cv2.CMP_LT)
    contours, hierarchy = cv2.findContours(dark, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    dots = []
    for index, contour in enumerate(contours):
        is_hole = hierarchy[0, index, 3] >= 0
        if is_hole or not 10 <= len(contour) <= 3 * reach:
            continue
        # Glare on a laminated sheet bites pieces out of a dot; its hull and enclosing circle outlast that.
        hull = cv2.convexHull(contour)
        centre, radius = cv2.minEnclosingCircle(hull)
        area = cv2.contourArea(hull)
        if area > max(8, 0.45 * np.pi * radius**2) and cv2.contourArea(contour) > 0.6 * area:
            middle, outline = photo.from_overview(np.array(centre)), photo.from_overview(hull[:, 0])
            dots.append(_Dot(middle, outline, 2 * radius * photo.reduction))
    return dots


def _centres(dots: list[_Dot]) -> Points:
    return np.array([dot.centre for dot in dots])


def _clockwise(dots: tuple[_Dot, ...]) -> list[_Dot]:
    x, y = (sum(dot.centre[axis] for dot in dots) / len(dots) for axis in (0, 1))
    return sorted(dots, key=lambda dot: np.arctan2(dot.centre[1] - y, dot.centre[0] - x))


def _marks_a_square(dots: list[_Dot]) -> bool:
    """Any four points are a square from some viewpoint; in the true one the dots are also round and alike."""
    centres = _centres(dots)
    sides = side_lengths(centres)
    if sides.max() > 2 * sides.min() or not cv2.isContourConvex(centres.astype(np.float32)):
        return False
    to_unit = fit_plane(centres, rectangle(0, 0, 1000, 1000))
    if to_unit is None:
        return False
    shapes = [cv2.moments(project(to_unit, dot.outline).astype(np.float32)) for dot in dots]
    diameters = np.array([2 * (shape["m00"] / np.pi) ** 0.5 for shape in shapes]) / 1000
    # For each dot, a vector whose length is about how much longer than wide it is.
    stretches = np.array([[shape["nu20"] - shape["nu02"], 2 * shape["nu11"]] for shape in shapes])
    stretches /= np.array([[shape["nu20"] + shape["nu02"]] for shape in shapes])
    return bool(
        DOT_SHARE_OF_SIDE[0] < diameters.min()
        and diameters.max() < min(DOT_SHARE_OF_SIDE[1], MAX_SIZE_RATIO * diameters.min())
        and np.linalg.norm(np.median(stretches, axis=0)) < MAX_STRETCH
        and np.sort(np.linalg.norm(stretches, axis=1))[-2] < 2 * MAX_STRETCH
    )

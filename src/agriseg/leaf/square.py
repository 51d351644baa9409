"""A coloured square of known side lying beside the leaves, as Easy Leaf Area's users make them."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import Homography, NoScale, Points, Scale, plane_variants, rectangle, side_lengths

MIN_SIDE_PX = 16
MIN_CHROMA = 45
# OpenCV's hues run from 0 to 180. Windows overlap, so that no colour is split between two.
HUE_WINDOWS = [(hue - 15, hue + 15) for hue in range(0, 180, 15)]
CUTTING_ERROR = 0.007
"""How far a hand-cut corner is from its place, as a share of the side."""
LEVEL_TOLERANCE = 0.05
"""Sides that differ by less than this tell nothing about tilt, and the photo is taken as level."""
LEVEL_TILT_ERROR = np.radians(3)
MAX_SIDE_RATIO = 1.35


def find_square(photo: Pyramid, side_cm: float) -> Scale | NoScale:
    squares = _distinct_squares(photo)
    # A colour card or a label is square too. Red is the custom, so it settles the doubt.
    if len(squares) > 1:
        squares = [corners for corners in squares if _is_red(photo.full, corners)] or squares
    if not squares:
        return NoScale("no coloured square was found")
    if len(squares) > 1:
        return NoScale(f"{len(squares)} coloured squares were found")
    corners, true = squares[0], rectangle(0, 0, side_cm, side_cm)
    sides, diagonals = side_lengths(corners), _diagonals(corners)
    if max(np.ptp(lengths) / lengths.mean() for lengths in (sides, diagonals)) < LEVEL_TOLERANCE:
        to_cm, variants = _level_plane(corners, side_cm, max(photo.full.shape))
    else:
        to_cm = np.asarray(cv2.getPerspectiveTransform(corners.astype(np.float32), true.astype(np.float32)))
        variants = plane_variants(corners, true, CUTTING_ERROR * sides.mean())
    return Scale(f"square:{side_cm:g}cm", to_cm, variants, marks=(corners,))


def _distinct_squares(photo: Pyramid) -> list[Points]:
    """Each square once, though it shows in several windows of hue."""
    squares: list[Points] = []
    for rough in _coloured_quadrilaterals(photo):
        distances = [np.linalg.norm(rough.mean(axis=0) - seen.mean(axis=0)) for seen in squares]
        if all(distance > side_lengths(rough)[0] / 2 for distance in distances):
            squares.append(_sharpen(photo.full, rough, 3 * photo.reduction))
    return squares


def _level_plane(
    corners: Points, side_cm: float, focal_px: float
) -> tuple[Homography, tuple[Homography, ...]]:
    """One scale for the whole photo. Its error grows with the distance from the square."""
    cm_per_px = side_cm / cv2.contourArea(corners.astype(np.float32)) ** 0.5
    x, y = corners.mean(axis=0)
    centred = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
    to_cm = np.diag([cm_per_px, cm_per_px, 1])
    tilt = LEVEL_TILT_ERROR / focal_px
    errors = ([[1, 0, 0], [0, 1, 0], row] for row in ([tilt, 0, 1], [0, tilt, 1], [0, 0, 1 + CUTTING_ERROR]))
    return to_cm @ centred, tuple(to_cm @ np.array(error) @ centred for error in errors)


def _coloured_quadrilaterals(photo: Pyramid) -> Iterator[Points]:
    hue, saturation, value = cv2.split(cv2.cvtColor(photo.overview, cv2.COLOR_RGB2HSV))
    chroma = cv2.multiply(saturation, value, scale=1 / 255)
    # The second floor frees a square that lies on a weaker colour of its own hue, such as red on wood.
    for floor in (MIN_CHROMA, 2 * MIN_CHROMA):
        strong = cv2.bitwise_or(hue, cv2.compare(chroma, np.full_like(chroma, floor), cv2.CMP_LT))
        counts = cv2.calcHist([strong], [0], None, [256], [0, 256]).ravel()
        for low, high in HUE_WINDOWS:
            chosen = np.zeros(256, np.uint8)
            chosen[np.arange(low, high) % 180] = 1
            if counts @ chosen >= MIN_SIDE_PX**2:
                contours, _ = cv2.findContours(
                    cv2.LUT(strong, chosen), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
                )
                found = (_square_corners(contour, hue.shape) for contour in contours)
                yield from (photo.from_overview(corners) for corners in found if corners is not None)


def _square_corners(contour: Points, shape: tuple[int, ...]) -> Points | None:
    if len(contour) < 3 * MIN_SIDE_PX or (area := cv2.contourArea(contour)) < MIN_SIDE_PX**2:
        return None
    corners = cv2.approxPolyDP(cv2.convexHull(contour), 0.12 * area**0.5, True)[:, 0].astype(np.float64)
    touches_frame = contour.min() == 0 or np.any(contour[:, 0] == (shape[1] - 1, shape[0] - 1))
    if len(corners) != 4 or touches_frame:
        return None
    lengths = np.append(side_lengths(corners), _diagonals(corners) / 2**0.5)
    fills_it = abs(area / cv2.contourArea(corners.astype(np.float32)) - 1) < 0.03 + 3 / area**0.5
    return corners if fills_it and lengths.max() < MAX_SIDE_RATIO * lengths.min() else None


def _sharpen(rgb: NDArray[np.uint8], corners: Points, reach_px: int) -> Points:
    """The corners again, from lines that are fitted to the sides at full size."""
    reach_px = max(reach_px, round(0.04 * side_lengths(corners).mean()))
    sides = zip(corners, np.roll(corners, -1, axis=0), strict=True)
    lines = [_edge_line(rgb, start, end, reach_px) for start, end in sides]
    meetings = np.cross(np.roll(lines, 1, axis=0), lines)
    return np.asarray(meetings[:, :2] / meetings[:, 2:])


def _edge_line(rgb: NDArray[np.uint8], start: Points, end: Points, reach_px: int) -> NDArray[np.float64]:
    """The line near a side on which the colour is halfway between the square's and its ground's.

    It is in homogeneous form, in which a cross product joins two points or intersects two lines.
    """
    normal = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
    stations = start + np.linspace(0.15, 0.85, 24)[:, None] * (end - start)
    half_pixel_steps = np.linspace(-reach_px, reach_px, 4 * reach_px + 1)
    profiles = _colours_at(rgb, stations[:, None] + half_pixel_steps[:, None] * normal)
    first = profiles[:, :3].mean(axis=1, keepdims=True)
    last = profiles[:, -3:].mean(axis=1, keepdims=True)
    toward_first = (first - last) / (((first - last) ** 2).sum(axis=2, keepdims=True) + 1)
    first_share = (0.5 + 2 * ((profiles - (first + last) / 2) * toward_first).sum(axis=2)).clip(0, 1)
    offsets_px = (first_share.sum(axis=1) - 0.5) / 2 - reach_px
    edge = (stations + offsets_px[:, None] * normal).astype(np.float32)
    dx, dy, x, y = cv2.fitLine(edge, cv2.DIST_HUBER, 0, 0.01, 0.01).ravel().tolist()
    return np.cross((x, y, 1), (x + dx, y + dy, 1))


def _colours_at(rgb: NDArray[np.uint8], points: NDArray[np.float64]) -> NDArray[np.float32]:
    colours = cv2.remap(
        rgb, points.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return colours.astype(np.float32)


def _is_red(rgb: NDArray[np.uint8], corners: Points) -> bool:
    red, green, blue = _colours_at(rgb, ((corners + corners.mean(axis=0)) / 2)[None])[0].mean(axis=0)
    return bool(red - max(green, blue) > 2 * abs(green - blue))


def _diagonals(corners: Points) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(corners[:2] - corners[2:], axis=1))

"""From a photo's pixels to centimetres in the plane of a reference."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Points = NDArray[Any]
"""Positions (N, 2) as x and y."""
type Homography = NDArray[Any]
"""A 3×3 matrix."""


@dataclass(frozen=True)
class NoScale:
    reason: str


@dataclass(frozen=True)
class Scale:
    """`to_cm` takes photo positions to the reference's plane.

    `variants` are the same mapping with each of its independent errors at one standard deviation.
    `region` is the part of the photo for which it holds, if not all, and `marks` are the reference's own
    outlines, which are not leaves.
    """

    source: str
    to_cm: Homography
    variants: tuple[Homography, ...] = ()
    region: Points | None = None
    marks: tuple[Points, ...] = ()

    def holds_for(self, outline: Points) -> bool:
        if self.region is None:
            return True
        region, hull = self.region.astype(np.float32), cv2.convexHull(outline.astype(np.float32))[:, 0]
        return all(cv2.pointPolygonTest(region, point, False) >= 0 for point in hull.tolist())

    def pixel_area_cm2(self, points: Points) -> float:
        """The mean area of a pixel at these positions."""
        return float(_pixel_areas(self.to_cm[None], points)[0])

    def area_uncertainty(self, x: float, y: float) -> float | None:
        """The relative standard error of an area at a position; None for a scale that the user stated."""
        if not self.variants:
            return None
        areas = _pixel_areas(np.array([self.to_cm, *self.variants]), np.array([[x, y]]))
        return float(np.linalg.norm(areas[1:] / areas[0] - 1))


def fit_plane(seen_px: Points, true_cm: Points) -> Homography | None:
    """The perspective that takes four or more seen positions to their true ones."""
    to_cm: Homography | None = cv2.findHomography(seen_px, true_cm)[0]
    return to_cm


def plane_variants(seen_px: Points, true_cm: Points, error_px: float) -> tuple[Homography, ...]:
    """Fit again with each coordinate in turn mislocated by `error_px`."""
    nudges = error_px * np.eye(seen_px.size).reshape(-1, *seen_px.shape)
    return tuple(fit for nudge in nudges if (fit := fit_plane(seen_px + nudge, true_cm)) is not None)


def project(homography: Homography, points: Points) -> Points:
    return np.asarray(cv2.perspectiveTransform(points.astype(np.float64)[None], homography)[0])


def side_lengths(corners: Points) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1))


def rectangle(left: float, top: float, width: float, height: float) -> Points:
    """Corners, clockwise from the top left."""
    right, bottom = left + width, top + height
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def _pixel_areas(homographies: NDArray[Any], points: Points) -> NDArray[np.float64]:
    """For each homography (K, 3, 3), the mean area that it gives to a pixel at `points`."""
    depths = np.abs(homographies[:, 2, :2] @ points.T + homographies[:, 2, 2:])
    return np.asarray(np.abs(np.linalg.det(homographies)) * np.mean(depths**-3, axis=1))

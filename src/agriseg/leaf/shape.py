"""Lengths and proportions of an outline, free of the pixels' staircase."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.scale import Points

_SMOOTHING = cv2.getGaussianKernel(9, 1.3).ravel()


@dataclass(frozen=True)
class Shape:
    """In the outline's own unit. Holes count for nothing here."""

    perimeter: float
    length: float
    width: float
    circularity: float
    solidity: float


def true_edge(rim: NDArray[np.int32]) -> Points:
    """The smooth edge that an outer contour of pixel centres (N, 2) was sampled from."""
    reach = len(_SMOOTHING) // 2
    wrapped = rim[np.arange(-reach, len(rim) + reach) % len(rim)]
    smooth = np.stack([np.convolve(axis, _SMOOTHING, "valid") for axis in wrapped.T], axis=1)
    along = np.roll(smooth, -1, axis=0) - np.roll(smooth, 1, axis=0)
    outward = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True).clip(min=1e-9)
    # The outermost centres lie half a pixel inside a level edge, and nearer to a slanted one.
    return np.asarray(smooth + outward * np.abs(outward).max(axis=1, keepdims=True) / 2)


def measure_shape(edges: list[Points]) -> Shape:
    """Length is the longest span, and width the extent at right angles to it."""
    origin = edges[0][0]
    parts = [(edge - origin).astype(np.float32) for edge in edges]
    perimeter = sum(cv2.arcLength(part, True) for part in parts)
    area = sum(cv2.contourArea(part) for part in parts)
    hull = cv2.convexHull(np.concatenate(parts))
    corners = cv2.approxPolyDP(hull, perimeter * 2e-5, True)[:, 0]
    spans = np.linalg.norm(corners[:, None] - corners, axis=2)
    tip, base = np.unravel_index(spans.argmax(), spans.shape)
    length = float(spans[tip, base])
    width = float(np.ptp(corners @ ((corners[tip] - corners[base])[::-1] * (-1, 1)))) / length
    circularity, solidity = 4 * np.pi * area / perimeter**2, area / cv2.contourArea(hull)
    return Shape(perimeter, length, width, min(circularity, 1), min(solidity, 1))

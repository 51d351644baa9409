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
    wrapped = rim.T.take(np.arange(-reach - 1, len(rim) + reach + 1), axis=1, mode="wrap")
    x, y = (np.convolve(axis, _SMOOTHING, "valid") for axis in wrapped)
    dx, dy = x[2:] - x[:-2], y[2:] - y[:-2]
    # The outermost centres lie half a pixel inside a level edge, and nearer to a slanted one.
    outward = np.maximum(np.abs(dx), np.abs(dy)) / (2 * (dx**2 + dy**2) + 1e-9)
    return np.stack([x[1:-1] - dy * outward, y[1:-1] + dx * outward], axis=1)


def measure_shape(edges: list[Points]) -> Shape:
    """Length is the longest span, and width the extent at right angles to it."""
    origin = edges[0][0]
    parts = [(edge - origin).astype(np.float32) for edge in edges]
    perimeter = sum(cv2.arcLength(part, True) for part in parts)
    area = sum(cv2.contourArea(part) for part in parts)
    hull = cv2.convexHull(np.concatenate(parts))
    corners = cv2.approxPolyDP(hull, perimeter * 2e-5, True)[:, 0]
    plane = corners[:, 0] + 1j * corners[:, 1]
    spans = np.abs(plane[:, None] - plane)
    tip, base = np.unravel_index(spans.argmax(), spans.shape)
    length = float(spans[tip, base])
    width = float(np.ptp((plane / (plane[tip] - plane[base])).imag)) * length
    circularity, solidity = 4 * np.pi * area / perimeter**2, area / cv2.contourArea(hull)
    return Shape(perimeter, length, width, min(circularity, 1), min(solidity, 1))

"""The polygons and bitmaps that outlines are made of, and the pixels that each covers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from agriseg.imagery.pixels import Window

type Ring = NDArray[np.float64]
"""Corners (N, 2) as x, y in pixels from the image's top left corner."""
type Bounds = tuple[int, int, int, int]
"""Left, top, right and bottom, in whole pixels. The last two lie just outside."""

_FARTHEST_PX = 1e6
_LARGEST_MASK_PX = 10**9
_ELLIPSE_CORNERS = 64
_FEWEST_DIAGONAL_STEPS = 4


@dataclass(frozen=True)
class Runs:
    """A bitmap within `box`, as the lengths of runs that are off and on in turn."""

    box: Window
    lengths: NDArray[np.int64]
    by_column: bool = False

    def __post_init__(self) -> None:
        row, col, height, width = self.box
        ring([col, row, col + width, row + height])  # Refuses a place that no image has.
        if min(height, width) < 1 or height * width > _LARGEST_MASK_PX:
            raise ValueError(f"a mask is empty, or has over {_LARGEST_MASK_PX:,} pixels")
        if (
            self.lengths.ndim != 1
            or self.lengths.min() < 0
            or self.lengths.sum(dtype=float) != height * width
        ):
            raise ValueError("a mask's run lengths do not add up to its size")

    def bounds(self) -> Bounds:
        """Of the pixels that are on. COCO's box is the whole image, however small the object."""
        lengths, ends = self.lengths[1::2], self.lengths.cumsum()[1::2]
        if not lengths.any():
            return 0, 0, 0, 0
        line_px = self.box.height if self.by_column else self.box.width
        lines, places = np.divmod(np.array([ends - lengths, ends - 1])[:, lengths > 0], line_px)
        if (lines[0] != lines[1]).any():  # A run goes on into the next line.
            places = np.array([0, line_px - 1])
        cols, rows = (lines, places) if self.by_column else (places, lines)
        top, left = self.box.row, self.box.col
        return (
            left + int(cols.min()),
            top + int(rows.min()),
            left + int(cols.max()) + 1,
            top + int(rows.max()) + 1,
        )

    def bitmap(self, area: Window) -> NDArray[np.bool_]:
        """The pixels of an area within `box`. Only the lines that cross it are unpacked."""
        rows, cols = Window(area.row - self.box.row, area.col - self.box.col, area.height, area.width).slices
        lines, places, line_px = (
            (cols, rows, self.box.height) if self.by_column else (rows, cols, self.box.width)
        )
        first, last = lines.start * line_px, lines.stop * line_px
        switches = self.lengths.cumsum().clip(first, last) - first
        bitmap = _switched(switches, last - first).reshape(-1, line_px)[:, places]
        return bitmap.T if self.by_column else bitmap


type Piece = Ring | Runs


def ring(coordinates: ArrayLike) -> Ring:
    corners = np.asarray(coordinates, float).reshape(-1, 2)
    if not corners.size or not np.abs(corners).max() < _FARTHEST_PX:
        raise ValueError("a shape has no usable coordinates")
    return corners


def rectangle(left: float, top: float, right: float, bottom: float) -> Ring:
    return ring([left, top, right, top, right, bottom, left, bottom])


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Ring:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return ring(np.column_stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)]))


def are_traced(pieces: Sequence[Piece]) -> bool:
    """Whether the rings were traced from a mask, as by OpenCV: they then run through its border pixels."""
    rings = [piece for piece in pieces if not isinstance(piece, Runs)]
    if not rings or any(np.abs(corners - corners.round()).max() > 0.02 for corners in rings):
        return False
    across, down = np.abs(np.concatenate([corners[1:] - corners[:-1] for corners in rings]).round()).T
    return bool(np.count_nonzero((across == 1) & (down == 1)) >= _FEWEST_DIAGONAL_STEPS)


def bounds_of(piece: Piece, is_traced: bool) -> Bounds:
    if isinstance(piece, Runs):
        return piece.bounds()
    xs, ys = piece.T.tolist()
    left, top, right, bottom = (math.ceil(side - 0.5) for side in (min(xs), min(ys), max(xs), max(ys)))
    return left, top, right + is_traced, bottom + is_traced


def pixels_of(piece: Piece, area: Window, is_traced: bool) -> NDArray[np.bool_]:
    """Which pixels a piece covers, in an area within its bounds."""
    if isinstance(piece, Runs):
        return piece.bitmap(area)
    corners = piece - (area.col, area.row)
    if not is_traced:
        return _centres_inside(corners, area.height, area.width)
    blank = np.zeros((area.height, area.width), np.uint8)
    return np.asarray(cv2.fillPoly(blank, [corners.round().astype(np.int32)], 1) > 0)


def _centres_inside(corners: Ring, height: int, width: int) -> NDArray[np.bool_]:
    """A pixel is inside if an odd number of edges cross its row to the left of its centre."""
    x, y = np.concatenate([corners, corners[:1]]).T - 0.5
    next_rows = _next_pixel(y, height)
    first, last = np.minimum(next_rows[:-1], next_rows[1:]), np.maximum(next_rows[:-1], next_rows[1:])
    # One entry for each row that each edge crosses.
    counts = last - first
    edges = np.arange(len(corners)).repeat(counts)
    rows = np.arange(len(edges)) + (last - counts.cumsum())[edges]
    across, down = (x[1:] - x[:-1])[edges], (y[1:] - y[:-1])[edges]
    cols = _next_pixel(x[edges] + (rows - y[edges]) * across / down, width)
    return _switched(np.sort(rows * width + cols), height * width).reshape(height, width)


def _next_pixel(places: NDArray[np.float64], size: int) -> NDArray[np.int64]:
    return np.minimum(np.maximum(np.ceil(places), 0), size).astype(np.int64)


def _switched(switches: NDArray[np.int64], size: int) -> NDArray[np.bool_]:
    """A line of pixels that starts off, and switches at each of these sorted places."""
    limits = np.concatenate([[0], switches, [size]])
    is_on = np.zeros(len(switches) + 1, bool)
    is_on[1::2] = True
    return is_on.repeat(limits[1:] - limits[:-1])

"""One row of figures per leaf."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.outlines import Outline
from agriseg.leaf.scale import NoScale, Points, Scale, project
from agriseg.leaf.shape import measure_shape, true_edge
from agriseg.leaf.view import View

CUT, HIDDEN, LOW_CONFIDENCE = "cut", "hidden", "low_confidence"
SAMPLES_PER_LEAF = 2500


@dataclass(frozen=True, slots=True)
class Leaf:
    """A leaf's figures, named as in `leaves.csv`. What is unknown is None.

    The figures of a cut or hidden leaf describe its visible part.
    """

    leaf: int
    area_px: int
    area_cm2: float | None
    filled_area_px: int
    filled_area_cm2: float | None
    eaten_share: float
    lesion_share: float | None
    flags: tuple[str, ...]
    perimeter_px: float
    perimeter_cm: float | None
    length_px: float
    length_cm: float | None
    width_px: float
    width_cm: float | None
    aspect: float
    circularity: float
    solidity: float
    mean_red: float
    mean_green: float
    mean_blue: float
    centre_x_px: float
    centre_y_px: float
    scale_source: str | None
    scale_uncertainty_pct: float | None
    no_scale_reason: str | None

    @property
    def is_whole(self) -> bool:
        return CUT not in self.flags and HIDDEN not in self.flags


def measure_leaf(
    number: int,
    outline: Outline,
    flags: tuple[str, ...],
    rgb: NDArray[np.uint8],
    view: View,
    found: Scale | NoScale,
) -> Leaf:
    area_px = cv2.countNonZero(outline.mask)
    filled_px = area_px + outline.hole_px
    points = _spread_over(outline, area_px)
    centre_x, centre_y, _, _ = cv2.mean(points[:, None])
    red, green, blue, _ = cv2.mean(rgb[points[:, 1], points[:, 0]][:, None])
    edges = [true_edge(rim) for rim in outline.rims]
    if isinstance(found, Scale) and not found.holds_for(np.concatenate(edges)):
        found = NoScale(f"a leaf reaches outside the {found.source.partition(':')[0]}")
    scale = found if isinstance(found, Scale) else None
    in_px = measure_shape(edges)
    in_cm = measure_shape([project(scale.to_cm, edge) for edge in edges]) if scale else None
    pixel_cm2 = scale.pixel_area_cm2(points) if scale else None
    uncertainty = scale.area_uncertainty(centre_x, centre_y) if scale else None
    shape = in_cm or in_px
    return Leaf(
        leaf=number,
        area_px=area_px,
        area_cm2=pixel_cm2 and area_px * pixel_cm2,
        filled_area_px=filled_px,
        filled_area_cm2=pixel_cm2 and filled_px * pixel_cm2,
        eaten_share=outline.hole_px / filled_px,
        lesion_share=None if view.lesion is None else float(view.values_at(view.lesion, points).mean()),
        flags=flags,
        perimeter_px=in_px.perimeter,
        perimeter_cm=in_cm.perimeter if in_cm else None,
        length_px=in_px.length,
        length_cm=in_cm.length if in_cm else None,
        width_px=in_px.width,
        width_cm=in_cm.width if in_cm else None,
        aspect=shape.length / shape.width,
        circularity=shape.circularity,
        solidity=shape.solidity,
        mean_red=red,
        mean_green=green,
        mean_blue=blue,
        centre_x_px=centre_x,
        centre_y_px=centre_y,
        scale_source=scale.source if scale else None,
        scale_uncertainty_pct=uncertainty and 100 * uncertainty,
        no_scale_reason=found.reason if isinstance(found, NoScale) else None,
    )


def _spread_over(outline: Outline, area_px: int) -> Points:
    """An even lattice of the leaf's pixels, enough for means, that does not move with the window."""
    step = max(1, math.isqrt(area_px // SAMPLES_PER_LEAF))
    top, left = -outline.window.row % step, -outline.window.col % step
    points = cv2.findNonZero(outline.mask[top::step, left::step])
    if points is None:  # A leaf as thin as a hair can pass between the lattice's lines.
        return np.concatenate(outline.rims)
    first = np.array([outline.window.col + left, outline.window.row + top], np.int32)
    return np.asarray(points.reshape(-1, 2) * step + first)

"""Which ground is treated, and at what rate. Every format and figure is made from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.field.spray.cells import Cells, Floats, Polygons


class Patches(NamedTuple):
    """Treated polygons on the cells' plane, and the rate of each."""

    polygons: Polygons
    rates: Floats


@dataclass(frozen=True)
class Plan:
    """`levels` (rows, cols) index `rates`. `field` is the ground that may be sprayed, on the cells' plane."""

    cells: Cells
    levels: NDArray[np.uint8]
    rates: list[float]
    patches: Patches | None
    """Only for the format that can cut through a cell."""
    field: shapely.Geometry
    has_boundary: bool
    field_m2: float
    unmapped_m2: float
    target_m2: float
    untreated_m2: float
    off_limits_m2: float
    sampled_share: float | None
    """Without a boundary, cells overhang the field. Then this share of a lattice over it is treated."""

    @property
    def treated_share(self) -> float:
        if self.sampled_share is not None:
            return self.sampled_share
        return min(1, sum(self.treated_m2.values()) / self.field_m2)

    @cached_property
    def treated_m2(self) -> dict[float, float]:
        """The area at each rate."""
        if self.patches is not None:
            areas_m2 = shapely.area(self.patches.polygons)
            return {rate: float(areas_m2[self.patches.rates == rate].sum()) for rate in self.rates[1:]}
        return {
            rate: np.count_nonzero(self.levels == level) * self.cells.area_m2
            for level, rate in enumerate(self.rates[1:], start=1)
        }

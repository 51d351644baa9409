"""Which cells are treated, and at what rate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.field.spray.cells import Cells, Floats
from agriseg.field.spray.class_map import ClassMap
from agriseg.field.spray.limits import Limits, lay_cells
from agriseg.field.spray.order import Order
from agriseg.field.spray.sieve import Sieve
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.vectors import covered, polygons_of
from agriseg.jobs.batch import Progress

_GROUND_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """`levels` (rows, cols) index `rates`. `field` is the ground that may be sprayed, on the cells' plane.

    `patches` are the treated polygons and their rates, for the format that can cut through a cell.
    """

    cells: Cells
    levels: NDArray[np.uint8]
    rates: list[float]
    patches: list[tuple[shapely.Polygon, float]] | None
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
        return min(1, sum(self.treated_m2().values()) / self.field_m2)

    def treated_m2(self) -> dict[float, float]:
        """The area at each rate."""
        if self.patches is not None:
            return {rate: sum(p.area for p, own in self.patches if own == rate) for rate in self.rates[1:]}
        return {
            rate: np.count_nonzero(self.levels == level) * self.cells.area_m2
            for level, rate in enumerate(self.rates[1:], start=1)
        }


class Planner:
    """Streams the map once, and again for what a minimum patch size or a cut leaves untreated."""

    def __init__(self, class_map: ClassMap, order: Order, limits: Limits, progress: Progress) -> None:
        self._map, self._order, self._limits, self._progress = class_map, order, limits, progress
        self._cells = lay_cells(class_map, order, limits)
        self._class_levels = order.class_levels(class_map)
        self._unmapped_level = order.level_rates.index(order.rate_where_unmapped)
        self._levels = np.zeros(self._cells.shape, np.uint8)
        self._mapped = np.zeros(self._cells.shape, np.uint8)
        self._unmapped_m2 = np.zeros(len(limits.fields))
        self._mapped_m2 = self._target_m2 = 0.0
        self._ground_samples: list[tuple[Floats, Floats]] = []

    def plan(self, *, whole_cells: bool) -> Plan:
        """With `whole_cells`, a cell that the limits cut is dropped, so that no spray falls outside them."""
        self._mark_targets()
        self._mark_ground_off_the_map()
        self._require_mapped_fields()
        field = sprayable = self._on_plane(self._limits.sprayable)
        if whole_cells and self._limits.cuts:
            self._levels *= self._cells.within(sprayable)
        if not self._limits.boundary:
            reached = self._cells.polygons(self._mapped | (self._levels > 0))
            field = shapely.union_all(polygons_of(outline for outline, _ in reached)) & sprayable
        untreated_m2, off_limits_m2 = self._untreated_m2()
        return Plan(
            self._cells,
            self._levels,
            self._order.level_rates,
            None if whole_cells else self._cut_patches(sprayable),
            field,
            has_boundary=bool(self._limits.boundary),
            field_m2=field.area if self._limits.boundary else self._mapped_m2,
            unmapped_m2=float(self._unmapped_m2.sum()),
            target_m2=self._target_m2,
            untreated_m2=untreated_m2,
            off_limits_m2=off_limits_m2,
            sampled_share=self._sampled_share(),
        )

    def _pieces(self, task: str) -> Iterator[tuple[Window, NDArray[np.uint8], NDArray[np.uint8]]]:
        """Each window with its class ids and the level that each pixel asks for."""
        for window, classes in self._map.pieces():
            yield window, classes, np.asarray(cv2.LUT(classes, self._class_levels), np.uint8)
            self._progress(task, self._map.share_read(window))

    def _mark_targets(self) -> None:
        sized = np.flatnonzero(self._class_levels).tolist() if self._order.min_patch_m2 else []
        sieves = {class_id: self._sieve(class_id) for class_id in sized}
        for window, classes, wanted in self._pieces("Finding cells"):
            self._target_m2 += self._area_m2(window, wanted > 0)
            for class_id, sieve in sieves.items():
                mask = classes == class_id
                wanted[mask & ~sieve.keep(window, mask)] = 0
            for level in set(self._class_levels.tolist()) - {0}:
                self._mark(self._levels, level, window, wanted == level, self._order.buffer_m)
            self._mark_ground(window, classes == NODATA)

    def _sieve(self, class_id: int) -> Sieve:
        masks = ((window, classes == class_id) for window, classes, _ in self._pieces("Sizing patches"))
        return Sieve(masks, self._map.grid, self._order.min_patch_m2)

    def _mark_ground(self, window: Window, is_nodata: NDArray[np.bool_]) -> None:
        if not self._limits.boundary:
            ground = covered(self._limits.sprayable, window) & ~is_nodata
            self._mapped_m2 += self._area_m2(window, ground)
            self._sample_ground(window, ground)
            self._mark(self._mapped, 1, window, ~is_nodata)
        elif is_nodata.any():
            # By pixel centres, as `map --boundary` clips: its ragged rim is not unmapped ground.
            for number, field in enumerate(self._limits.fields):
                unmapped = covered(field, window) & is_nodata
                self._unmapped_m2[number] += self._area_m2(window, unmapped)
                self._mark(self._levels, self._unmapped_level, window, unmapped)

    def _sample_ground(self, window: Window, ground: NDArray[np.bool_]) -> None:
        step = math.ceil(math.sqrt(self._map.grid.height * self._map.grid.width / _GROUND_SAMPLES))
        top, left = (step // 2 - window.row) % step, (step // 2 - window.col) % step
        rows, cols = np.nonzero(ground[top::step, left::step])
        if rows.size:
            self._ground_samples.append(
                self._place(window, cols * step + left + 0.5, rows * step + top + 0.5)
            )

    def _sampled_share(self) -> float | None:
        levels = [self._cells.values_at(self._levels, x, y) for x, y in self._ground_samples]
        return float(np.mean(np.concatenate(levels) > 0)) if levels else None

    def _mark_ground_off_the_map(self) -> None:
        up_to_next_centres = self._map.footprint.buffer(0.5, join_style="mitre")
        beyond = [self._on_plane(field - up_to_next_centres) for field in self._limits.fields]
        if any(part.area for part in beyond):
            self._unmapped_m2 += shapely.area(beyond)
            reached = self._cells.meeting(shapely.union_all(beyond))
            np.maximum(self._levels, self._unmapped_level, out=self._levels, where=reached)

    def _require_mapped_fields(self) -> None:
        """A farm's file also holds the neighbouring fields, whose rims the flight may have caught."""
        fields = self._limits.fields
        if len(fields) > 1 and self._order.unmapped_rate is None:
            areas_m2 = shapely.area([self._on_plane(field) for field in fields])
            if count := np.count_nonzero(self._unmapped_m2 > areas_m2 / 2):
                raise InputError(
                    f"{self._limits.boundary}: {count} of its polygons are mostly unmapped, and may be other "
                    "fields. Pass only this field's boundary, or state --unmapped-rate (0 for no spray)."
                )

    def _cut_patches(self, sprayable: shapely.Geometry) -> list[tuple[shapely.Polygon, float]]:
        shapely.prepare(sprayable)
        rates, patches = self._order.level_rates, []
        for outline, level in self._cells.polygons(self._levels):
            (patch,) = [outline] if outline.is_valid else polygons_of([outline])
            parts = shapely.get_parts(patch if sprayable.contains(patch) else patch & sprayable)
            patches += [(part, rates[level]) for part in parts if part.area > 1e-6]
        return patches

    def _untreated_m2(self) -> tuple[float, float]:
        """The area of targets that get no spray, and how much of it lies outside the limits."""
        if not self._limits.cuts and not self._order.min_patch_m2:
            return 0.0, 0.0
        total_m2 = off_limits_m2 = 0.0
        for window, _, wanted in self._pieces("Checking targets"):
            is_target = wanted > 0
            missed = is_target & ~covered(self._limits.sprayable, window)
            off_limits_m2 += self._area_m2(window, missed)
            rows, cols = np.divmod(np.flatnonzero(is_target), window.width)
            levels = self._cells.values_at(self._levels, *self._place(window, cols + 0.5, rows + 0.5))
            missed[rows[levels == 0], cols[levels == 0]] = True
            total_m2 += self._area_m2(window, missed)
        return total_m2, off_limits_m2

    def _mark(
        self,
        values: NDArray[np.uint8],
        level: int,
        window: Window,
        mask: NDArray[np.bool_],
        reach_m: float = 0,
    ) -> None:
        if mask.any():
            self._cells.mark(values, level, *self._place(window, *_rectangles(mask)), reach_m)

    def _place(self, window: Window, cols: NDArray[Any], rows: NDArray[Any]) -> tuple[Floats, Floats]:
        """Positions within a window, on the cells' plane."""
        half = np.array([window.width, window.height]) / 2
        probes = (window.col, window.row) + half * [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]
        centre, left, right, top, bottom = self._cells.from_degrees(self._map.to_degrees(probes))
        across, down = (right - left) / window.width, (bottom - top) / window.height
        x, y = centre - half[0] * across - half[1] * down
        return x + cols * across[0] + rows * down[0], y + cols * across[1] + rows * down[1]

    def _on_plane(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return polygons_of([shapely.transform(self._map.in_degrees(geometry), self._cells.from_degrees)])[0]

    def _area_m2(self, window: Window, selected: NDArray[np.bool_]) -> float:
        return self._map.grid.area_m2(window, selected) or 0.0


def _rectangles(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A mask as rectangles, one for each run of pixels in a row: their corners' columns and rows (4, N)."""
    height, width = mask.shape
    if mask.all():
        return np.array([[0], [width], [width], [0]]), np.array([[0], [0], [height], [height]])
    line = np.zeros(height * (width + 1) + 1, bool)
    line[1:].reshape(height, width + 1)[:, :width] = mask
    rows, cols = np.divmod(np.flatnonzero(line[1:] != line[:-1]), width + 1)
    top, left, right = rows[::2], cols[::2], cols[1::2]
    return np.stack([left, right, right, left]), np.stack([top, top, top + 1, top + 1])

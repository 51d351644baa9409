"""From the map's pixels to the treated cells."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.field.spray.cells import Floats
from agriseg.field.spray.class_map import ClassMap
from agriseg.field.spray.limits import Limits, lay_cells
from agriseg.field.spray.order import Order
from agriseg.field.spray.piece import Piece
from agriseg.field.spray.plan import Patches, Plan
from agriseg.field.spray.sieve import Sieve
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.vectors import box_of, covered, polygons_of
from agriseg.jobs.batch import Progress

_GROUND_SAMPLES = 1_000_000
_SLIVER_M2 = 1e-6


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
        self._mark_map()
        self._mark_ground_off_the_map()
        self._require_mapped_fields()
        field = sprayable = self._on_plane(self._limits.sprayable)
        if whole_cells and self._limits.cuts:
            self._levels *= self._cells.within(sprayable)
        if not self._limits.boundary:
            reached = self._cells.polygons((self._mapped > 0) | (self._levels > 0))
            field = shapely.MultiPolygon(list(reached)) & sprayable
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

    def _pieces(self, task: str, windows: Sequence[Window]) -> Iterator[Piece]:
        for done, window in enumerate(windows, start=1):
            yield Piece(self._map, window, self._cells)
            self._progress(task, done / len(windows))

    def _mark_map(self) -> None:
        sieves = self._sieves() if self._order.min_patch_m2 else {}
        for piece in self._pieces("Finding cells", self._map.windows):
            for class_id, level in self._class_levels.items():
                targets = piece.classes == class_id
                self._target_m2 += piece.area_m2(targets)
                if sieves:
                    targets = sieves[class_id].keep(piece.window, targets)
                piece.mark(self._levels, level, targets, self._order.buffer_m)
            if self._limits.boundary:
                self._mark_unmapped_ground(piece)
            else:
                self._measure_mapped_ground(piece)

    def _sieves(self) -> dict[int, Sieve]:
        sieves = {
            class_id: Sieve(self._map.grid, self._order.min_patch_m2) for class_id in self._class_levels
        }
        for piece in self._pieces("Sizing patches", self._map.windows):
            for class_id, sieve in sieves.items():
                sieve.add(piece.window, piece.classes == class_id)
        return sieves

    def _mark_unmapped_ground(self, piece: Piece) -> None:
        """By pixel centres, as `map --boundary` clips: its ragged rim is not unmapped ground."""
        is_nodata = piece.classes == NODATA
        if is_nodata.any():
            for number, field in enumerate(self._limits.fields):
                unmapped = covered(field, piece.window) & is_nodata
                self._unmapped_m2[number] += piece.area_m2(unmapped)
                piece.mark(self._levels, self._unmapped_level, unmapped)

    def _measure_mapped_ground(self, piece: Piece) -> None:
        """Without a boundary, the mapped ground is the field."""
        window, is_mapped = piece.window, piece.classes != NODATA
        piece.mark(self._mapped, 1, is_mapped)
        ground = covered(self._limits.sprayable, window) & is_mapped
        self._mapped_m2 += piece.area_m2(ground)
        step = math.ceil(math.sqrt(self._map.grid.height * self._map.grid.width / _GROUND_SAMPLES))
        top, left = (step // 2 - window.row) % step, (step // 2 - window.col) % step
        rows, cols = np.nonzero(ground[top::step, left::step])
        if rows.size:
            self._ground_samples.append(piece.centres(top + rows * step, left + cols * step))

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

    def _cut_patches(self, sprayable: shapely.Geometry) -> Patches:
        shapely.prepare(sprayable)
        polygons, rates = [], []
        for level, rate in enumerate(self._order.level_rates[1:], start=1):
            merged = self._cells.polygons(self._levels == level)
            merged = merged[shapely.intersects(sprayable, merged)]
            is_cut = ~shapely.contains(sprayable, merged)
            merged[is_cut] = shapely.intersection(merged[is_cut], sprayable)
            parts = shapely.get_parts(merged)
            polygons.append(parts[shapely.area(parts) > _SLIVER_M2])
            rates.append(np.full(len(polygons[-1]), rate, float))
        return Patches(np.concatenate(polygons), np.concatenate(rates))

    def _untreated_m2(self) -> tuple[float, float]:
        """The area of targets that get no spray, and how much of it lies outside the limits."""
        total_m2 = off_limits_m2 = 0.0
        for piece in self._pieces("Checking targets", list(filter(self._may_miss, self._map.windows))):
            targets = np.logical_or.reduce([piece.classes == class_id for class_id in self._class_levels])
            missed = targets & ~covered(self._limits.sprayable, piece.window)
            off_limits_m2 += piece.area_m2(missed)
            total_m2 += piece.area_m2(missed | self._in_untreated_cells(piece, targets))
        return total_m2, off_limits_m2

    def _may_miss(self, window: Window) -> bool:
        """Only a minimum patch size, or a cut through a cell that the window meets, leaves a target out."""
        if self._order.min_patch_m2:
            return True
        cell_px = self._order.cell_m / min(self._map.pixel_sides_m)
        around = box_of(window).buffer(2 * cell_px, join_style="mitre")
        return self._limits.cuts and not self._limits.sprayable.contains(around)

    def _in_untreated_cells(self, piece: Piece, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        places = np.flatnonzero(mask)
        x, y = piece.centres(*np.divmod(places, piece.window.width))
        untreated = np.zeros(mask.shape, bool)
        untreated.flat[places[self._cells.values_at(self._levels, x, y) == 0]] = True
        return untreated

    def _on_plane(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return polygons_of([shapely.transform(self._map.in_degrees(geometry), self._cells.from_degrees)])[0]

"""Figures per plot, gathered block by block while the map is made."""

import math
from collections.abc import Collection, Iterable, Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.field.indices import Indices
from agriseg.field.row_gaps import ZONE_COLUMNS, RowGaps
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.units import M2_PER_HA
from agriseg.imagery.vectors import Shape, box_of, covered
from agriseg.models.windows import Block

NUMBER = "zone_number"


class ZoneTally:
    """Give it every block of a map with `add`, then take `columns` and `rows()` for zones.csv.

    `zones` come from `agriseg.imagery.vectors.read_shapes`, and the blocks must hold `indices.bands`.
    A pixel belongs to every zone that holds its centre, so zones may overlap. `geometries` are the zones
    after the inset, in pixels. `attribute_columns` are those of `columns` that come from the zones' file.
    """

    def __init__(
        self,
        zones: Sequence[Shape],
        grid: Grid,
        classes: Sequence[str],
        indices: Indices,
        inset_m: float = 0,
        gaps: RowGaps | None = None,
    ) -> None:
        self._gaps = gaps
        self._zones, self._grid, self._classes, self._indices = zones, grid, list(classes), indices
        self.geometries = [_inset(zone.geometry, grid, inset_m) for zone in zones]
        self._tree = shapely.STRtree(self.geometries)
        self._crop_id = next(
            (number for number, name in enumerate(classes) if name.casefold() in ("crop", "vegetation")), None
        )
        overs = ["mean"] if self._crop_id is None else ["mean", f"{classes[self._crop_id]}_mean"]
        self._mean_columns = [f"{index}_{over}" for index in indices.sources for over in overs]
        self._pixels = np.zeros((len(zones), NODATA + 1), np.int64)
        self._class_areas_m2 = np.zeros((len(zones), len(classes)))
        self._sums, self._counts = np.zeros((2, len(zones), len(self._mean_columns)))

        figures = [
            *("zone_area_ha", "imaged_share", "imaged_area_ha"),
            *(f"{name}_{figure}" for name in classes for figure in ("ha", "share")),
            *(ZONE_COLUMNS if gaps else ()),
            *self._mean_columns,
            *(f"{index}_source" for index in indices.sources),
            "zone_note",
        ]
        given = dict.fromkeys(name for zone in zones for name in zone.attributes)
        self._renamed = keep_apart(given, [NUMBER, *figures])
        self.attribute_columns = list(self._renamed.values())
        self.columns = [NUMBER, *self.attribute_columns, *figures]

    def add(self, block: Block) -> None:
        row, col, height, width = block.window
        for zone in self._tree.query(box_of(block.window), "intersects"):
            west, north, east, south = self.geometries[zone].bounds
            top, left = max(math.floor(north), row), max(math.floor(west), col)
            bottom, right = min(math.ceil(south), row + height), min(math.ceil(east), col + width)
            if bottom > top and right > left:
                self._add_part(zone, Window(top, left, bottom - top, right - left), block)

    def _add_part(self, zone: int, part: Window, block: Block) -> None:
        within = part.slices_in(block.window)
        inside, classes = covered(self.geometries[zone], part), block.classes[within]
        pixels = cv2.calcHist([classes], [0], inside.view(np.uint8), [256], [0, 256]).ravel().astype(np.int64)
        self._pixels[zone] += pixels
        if not pixels[:NODATA].any():
            return
        area_m2 = self._grid.pixel_areas_m2(part.row + part.height / 2, part.col + part.width / 2)
        self._class_areas_m2[zone] += pixels[: len(self._classes)] * np.asarray(area_m2)
        bands = {band: block.bands[band][within] for band in self._indices.bands}
        is_crop = None if self._crop_id is None else classes == self._crop_id
        column = 0
        for values in self._indices.compute(bands, inside & (classes != NODATA)).values():
            known = ~np.isnan(values)
            for selected in [known] if is_crop is None else [known, known & is_crop]:
                self._add_mean(zone, column, values, selected)
                column += 1

    def _add_mean(
        self, zone: int, column: int, values: NDArray[np.float32], where: NDArray[np.bool_]
    ) -> None:
        count = np.count_nonzero(where)
        self._sums[zone, column] += count * cv2.mean(values, where.view(np.uint8))[0]
        self._counts[zone, column] += count

    def rows(self) -> list[dict[str, object]]:
        """One row per zone, in the file's order. What could not be measured is None; `zone_note` says why."""
        footprint = shapely.box(0, 0, self._grid.width, self._grid.height)
        on_raster = shapely.area(shapely.intersection(self.geometries, footprint))
        gaps = self._gaps.per_zone(self._tree) if self._gaps else [{}] * len(self._zones)
        return [
            dict.fromkeys(self.columns)
            | {NUMBER: number + 1}
            | {self._renamed[name]: value for name, value in zone.attributes.items()}
            | self._coverage(number, float(on_raster[number]))
            | self._figures(number)
            | (gaps[number] if self._class_areas_m2[number].any() else {})
            for number, zone in enumerate(self._zones)
        ]

    def _coverage(self, zone: int, on_raster_px: float) -> dict[str, object]:
        geometry, pixels = self.geometries[zone], self._pixels[zone]
        share, note = None, None
        if geometry.is_empty:
            note = "it has no area" if self._zones[zone].geometry.is_empty else "the inset leaves nothing"
        elif not on_raster_px:
            share, note = 0.0, "off the raster"
        elif not pixels.any():
            note = "it holds no pixel's centre"
        else:
            share = round(float(pixels[:NODATA].sum() / pixels.sum() * on_raster_px / geometry.area), 6)
            note = None if pixels[:NODATA].any() else "outside the flight or the boundary"
        return {
            "zone_area_ha": geometry.area * _pixel_area_m2(geometry, self._grid) / M2_PER_HA,
            "imaged_share": share,
            "imaged_area_ha": None if share is None else float(self._class_areas_m2[zone].sum()) / M2_PER_HA,
            "zone_note": note,
        }

    def _figures(self, zone: int) -> dict[str, object]:
        areas_m2 = self._class_areas_m2[zone]
        if not areas_m2.any():
            return {}
        figures: dict[str, object] = {f"{name}_source": each for name, each in self._indices.sources.items()}
        for name, area_m2 in zip(self._classes, areas_m2, strict=True):
            figures[f"{name}_ha"] = float(area_m2) / M2_PER_HA
            figures[f"{name}_share"] = round(float(area_m2 / areas_m2.sum()), 6)
        for name, total, count in zip(self._mean_columns, self._sums[zone], self._counts[zone], strict=True):
            figures[name] = round(float(total / count), 6) if count else None
        return figures


def _inset(geometry: shapely.Geometry, grid: Grid, distance_m: float) -> shapely.Geometry:
    """Trim a true distance from every edge of a geometry in pixels, however the pixels are stretched."""
    if geometry.is_empty or not distance_m:
        return geometry
    assert grid.pixel_sides_m is not None, "polygons are placed only on grids with a ground size"
    sides_m = np.array(grid.pixel_sides_m[::-1])
    sides_m *= np.sqrt(_pixel_area_m2(geometry, grid) / sides_m.prod())
    on_ground = shapely.transform(geometry, lambda points: points * sides_m)
    return shapely.transform(on_ground.buffer(-distance_m), lambda points: points / sides_m)


def _pixel_area_m2(geometry: shapely.Geometry, grid: Grid) -> float:
    """The ground area of one pixel where a geometry lies, or at the nearest point of the raster."""
    col, row = (0, 0) if geometry.is_empty else geometry.centroid.coords[0]
    area_m2 = grid.pixel_areas_m2(min(max(row, 0), grid.height), min(max(col, 0), grid.width))
    assert area_m2 is not None, "polygons are placed only on grids with a ground size"
    return float(area_m2)


def keep_apart(given: Collection[str], ours: Iterable[str]) -> dict[str, str]:
    """A column for each of the user's attributes: its own name, or `attribute_<name>` if that is ours."""
    reserved = {name.casefold() for name in ours}
    taken = reserved | {name.casefold() for name in given}
    columns = {}
    for name in given:
        column = name
        if name.casefold() in reserved:
            while column.casefold() in taken:
                column = f"attribute_{column}"
            taken.add(column.casefold())
        columns[name] = column
    return columns

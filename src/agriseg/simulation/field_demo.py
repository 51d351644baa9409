"""A generated field trial as a georeferenced mosaic, with its truth and its plots."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import NODATA
from agriseg.simulation.field import BANDS, FieldScene, render_field
from agriseg.simulation.field_plants import WEED, Form, Stand, random_species
from agriseg.simulation.field_soil import Ground
from agriseg.simulation.field_stands import Sowing, sow

ROW_SPACING_M = 0.5
_GSD_M = 0.01
_EPSG = 32632
_NORTH_WEST_M = (500_000, 5_600_000)
_SOIL = np.array([0.085, 0.115, 0.15, 0.18, 0.21])
_LEAF = np.array([0.05, 0.15, 0.065, 0.28, 0.52])
_WEEDS: tuple[tuple[Form, float], ...] = (("bush", 0.07), ("grass", 0.11), ("rosette", 0.045))
_PLOT_GRID = (2, 3)


@dataclass(frozen=True)
class DemoField:
    """The files: five bands of reflectance, class ids on the same grid, and plots named in `plot`."""

    mosaic: Path
    truth: Path
    plots: Path


def write_demo_field(folder: Path, height: int = 1400, width: int = 2000, seed: int = 0) -> DemoField:
    """Write a beet field with weed patches and planter skips, at 1 cm per pixel, into `folder`."""
    ground = Ground(height, width, _GSD_M, angle=-0.2, bend_per_m=0.002)
    scene = _beet_field(np.random.default_rng(seed), ground)
    flown = _flight_area(height, width)
    counts = (cv2.GaussianBlur(scene.reflectance, (0, 0), 0.6) * 10_000).astype(np.uint16)
    files = DemoField(folder / "field.tif", folder / "field-truth.tif", folder / "plots.geojson")
    folder.mkdir(parents=True, exist_ok=True)
    _write_raster(files.mosaic, counts.transpose(2, 0, 1) * flown, BANDS, nodata=0)
    _write_raster(files.truth, np.where(flown, scene.classes(), np.uint8(NODATA))[None], ("class",), NODATA)
    files.plots.write_text(json.dumps(_plots(ground)), encoding="utf-8")
    return files


def _beet_field(rng: np.random.Generator, ground: Ground) -> FieldScene:
    sowing = Sowing("rosette", ROW_SPACING_M, plant_spacing_m=0.19, radius_m=0.11, skips_per_m=0.03)
    crop = sow(rng, ground, sowing, _LEAF)
    stands = [replace(crop, species=replace(crop.species, leaves=6.5, leaf_width=0.55, petiole=0.15))]
    for form, radius_m in _WEEDS:
        patches = rng.uniform(0.15, 0.85, (2, 1, 2)) * ground.size_m
        spread = rng.normal(0, (0.055, 0.05), (2, int(0.7 * ground.size_m.prod()), 2)) * ground.size_m
        centres_m = np.concatenate(
            [*(patches + spread * rng.uniform(0.5, 1, (2, 1, 1))), ground.scatter(rng, 0.1, 0)]
        )
        species = random_species(rng, form, radius_m, _LEAF * rng.lognormal(0, 0.1, 5))
        species = replace(species, leaves=1.5 * species.leaves, leaf_width=0.13 if form == "grass" else 0.8)
        stands.append(Stand(species, WEED, centres_m, radius_m * rng.lognormal(0, 0.3, len(centres_m))))
    return render_field(rng, ground, stands, _SOIL, straw_per_m2=4, shade=0.4)


def _flight_area(height: int, width: int) -> NDArray[np.bool_]:
    outline = np.array([(0, 0.2), (0.45, 0.04), (0.9, 0), (1, 0.6), (0.98, 0.84), (0.5, 0.98), (0.09, 1)])
    area = np.zeros((height, width), np.uint8)
    cv2.fillPoly(area, [(outline * (width, height)).astype(np.int32)], (1,))
    return area > 0


def _plots(ground: Ground) -> dict[str, object]:
    """A block of plots that lies along the rows, as GeoJSON."""
    along_m, across_m = ground.size_m * (0.78, 0.68)
    features = []
    for row, col in np.ndindex(*_PLOT_GRID):
        across = ((row + np.array([0.03, 0.03, 0.97, 0.97, 0.03])) / _PLOT_GRID[0] - 0.5) * across_m
        along = ((col + np.array([0.03, 0.97, 0.97, 0.03, 0.03])) / _PLOT_GRID[1] - 0.5) * along_m
        ring = ground.place(across, along) * (1, -1) + _NORTH_WEST_M
        geometry = {"type": "Polygon", "coordinates": [ring.round(3).tolist()]}
        features.append(
            {"type": "Feature", "properties": {"plot": f"{'AB'[row]}{col + 1}"}, "geometry": geometry}
        )
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{_EPSG}"}}
    return {"type": "FeatureCollection", "crs": crs, "features": features}


def _write_raster(path: Path, values: NDArray[np.integer], names: tuple[str, ...], nodata: int) -> None:
    import rasterio

    count, height, width = values.shape
    transform = rasterio.Affine(_GSD_M, 0, _NORTH_WEST_M[0], 0, -_GSD_M, _NORTH_WEST_M[1])
    with rasterio.open(
        path, "w", "GTiff", width, height, count, f"EPSG:{_EPSG}", transform, values.dtype, nodata, tiled=True
    ) as raster:
        raster.write(values)
        raster.descriptions = names

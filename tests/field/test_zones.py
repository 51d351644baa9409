import csv
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS

from agriseg.field.flight_date import flight_date
from agriseg.field.flights import write_zones_by_date
from agriseg.field.indices import Indices, choose_indices
from agriseg.field.zones import ZoneTally
from agriseg.imagery.ground import Grid
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import NODATA, ArrayImagery, Pixels, Window, tile
from agriseg.imagery.vectors import Shape, covered
from agriseg.reports.tables import write_csv

UTM = Grid(100, 100, Affine(1, 0, 500_000, 0, -1, 5_000_000), CRS.from_epsg(32632))
NDVI = Indices({"ndvi": "raw counts"})


def tally(geometries, *, grid=UTM, block_px=37, attributes=None, inset_m=0):
    """Soil (NDVI 0) on the left, crop (NDVI 0.5) on the right, and no imagery in the last 20 rows."""
    classes = np.zeros((100, 100), np.uint8)
    classes[:, 50:] = 1
    bands = {"red": np.full((100, 100), 80, np.uint8), "nir": np.where(classes, 240, 80).astype(np.uint8)}
    classes[80:] = NODATA
    shapes = [Shape(geometry, attributes or {}) for geometry in geometries]
    zones = ZoneTally(shapes, grid, ("soil", "crop", "weed"), NDVI, inset_m)
    for window in tile(100, 100, block_px):
        parts = {name: band[window.slices] for name, band in bands.items()}
        zones.add(SimpleNamespace(window=window, classes=classes[window.slices], bands=parts))
    assert all(list(row) == zones.columns for row in zones.rows())
    return zones.rows()


@pytest.mark.parametrize("block_px", [7, 37, 100])
def test_figures_of_overlapping_zones(block_px):
    first, second = tally([shapely.box(40, 0, 80, 10), shapely.box(0, 0, 50, 100)], block_px=block_px)
    assert (first["soil_ha"], first["crop_ha"], first["weed_ha"]) == pytest.approx((0.01, 0.03, 0))
    assert (first["crop_share"], first["ndvi_mean"], first["ndvi_crop_mean"]) == (0.75, 0.375, 0.5)
    assert (first["imaged_share"], first["ndvi_source"]) == (1, "raw counts")
    assert (second["imaged_share"], second["soil_ha"], second["ndvi_crop_mean"]) == (0.8, 0.4, None)


def test_zones_that_were_not_imaged_are_reported_without_figures():
    boxes = [(-10, 0, 10, 10), (200, 0, 210, 10), (0, 85, 10, 95), (1.1, 1.1, 1.2, 1.2)]
    half, off, unflown, tiny = tally([shapely.box(*box) for box in boxes])
    assert (half["imaged_share"], half["zone_area_ha"], half["soil_ha"]) == (0.5, 0.02, 0.01)
    assert (off["imaged_share"], off["soil_ha"], off["zone_note"]) == (0, None, "off the raster")
    assert (unflown["imaged_share"], unflown["ndvi_mean"], tiny["imaged_share"]) == (0, None, None)


def test_a_point_keeps_its_row():
    point, plot = tally([shapely.Polygon(), shapely.box(0, 0, 10, 10)], inset_m=1)
    assert (point["zone_note"], point["soil_ha"], plot["zone_number"]) == ("it has no area", None, 2)


def test_neighbours_share_no_pixel():
    rows = tally([shapely.box(x, y, x + 10, y + 10) for x in (0.5, 10.5) for y in (0.5, 10.5)])
    assert [row["soil_ha"] for row in rows] == [0.01] * 4


@pytest.mark.parametrize(
    ("transform", "epsg", "sides_m"),
    [
        (UTM.transform, 32632, (1, 1)),
        (Affine(1e-5, 0, 10, 0, -1e-5, 60), 4326, (0.558, 1.1141)),
        (Affine(2, 0, 1e6, 0, -2, 8_399_738), 3857, (1.0025, 1.0008)),
    ],
)
def test_inset_is_in_true_metres(transform, epsg, sides_m):
    grid = Grid(100, 100, transform, CRS.from_epsg(epsg))
    plot, gone = tally([shapely.box(0, 0, 60, 30), shapely.box(0, 0, 5, 5)], grid=grid, inset_m=5)
    assert plot["zone_area_ha"] == pytest.approx((60 * sides_m[0] - 10) * (30 * sides_m[1] - 10) / 1e4, 1e-3)
    assert (gone["zone_note"], gone["soil_ha"]) == ("the inset leaves nothing", None)


def test_attributes_survive_a_collision():
    (row,) = tally([shapely.box(0, 0, 10, 10)], attributes={"Soil_ha": "a", "attribute_Soil_ha": "b", "n": 7})
    assert (row["attribute_attribute_Soil_ha"], row["attribute_Soil_ha"], row["n"]) == ("a", "b", 7)
    assert row["soil_ha"] == 0.01


def test_a_boundary_holds_pixel_centres():
    assert covered(shapely.box(2, 1, 6.4, 3), Window(2, 1, 2, 7)).tolist() == [[0, 1, 1, 1, 1, 0, 0], [0] * 7]


def indices_of(dtype, **levels):
    values = np.array(list(levels.values()), dtype)[:, None, None].repeat(40, 1).repeat(40, 2)
    return choose_indices(ArrayImagery(Path("a.tif"), tuple(levels), Pixels(values, np.ones((40, 40), bool))))


def test_indices_follow_the_bands_and_their_scales():
    assert indices_of("uint8", red=9, green=9, blue=9).sources == {"exg": "raw counts"}
    assert indices_of("uint16", red=200, nir=900).sources == {"ndvi": "raw counts"}
    assert indices_of("uint8", red=9, green=9).sources == {}
    mixed = indices_of("float32", red=180, rededge=0.3, nir=0.5)
    assert mixed.sources == {"ndre": "reflectance"}
    assert "NDVI" in mixed.notes[0]
    assert indices_of("uint16", red=180, nir=30_000).sources == {}


def test_index_values():
    bands = {"red": [[0.1, 0, -0.3, 0.1]], "green": [[0.3, 0, 0.31, 0.3]], "blue": [[0.1, 0, 0, 0.1]]}
    valid = np.array([[True, True, True, False]])
    exg = Indices({"exg": "reflectance"}).compute({k: np.array(v) for k, v in bands.items()}, valid)["exg"]
    np.testing.assert_allclose(exg, [[0.8, np.nan, 2, np.nan]], rtol=1e-6)


def test_ndvi_matches_another_program(shared_data):
    folder = shared_data / "rasters" / "data-to-science"
    imagery = open_imagery(
        folder / "test_multispectral.tif", ["blue", "green", "red", "nir", "rededge", "alpha"]
    )
    indices = choose_indices(imagery)
    pixels = imagery.read(Window(0, 0, imagery.height, imagery.width), indices.bands)
    ndvi = indices.compute(dict(zip(indices.bands, pixels.values, strict=True)), pixels.valid)["ndvi"]
    with rasterio.open(folder / "ndvi_validation.tif") as expected:
        np.testing.assert_allclose(ndvi, expected.read(1), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "tags", "day"),
    [
        ("north_2024-06-25", {"TIFFTAG_DATETIME": "2024:09:09 10:00:00"}, 25),
        ("20240625_1130/odm_orthophoto", {}, 25),
        ("2024/06/25/ortho", {}, 25),
        ("25.06.2024", {}, 25),
        ("6-25-2024", {}, 25),
        ("06-06-2024", {}, 6),
        ("field 5 June 2024", {}, 5),
        ("ortho", {"TIFFTAG_DATETIME": "2024:06:25 10:00:00"}, 25),
        ("export_2025-01-01", {"ACQUISITION_DATE": "2024-06-25T10:00:00Z"}, 25),
        ("05-06-2024", {"TIFFTAG_DATETIME": "2024:09:09 10:00:00"}, None),
        ("2024-06-01_to_2024-06-03", {}, None),
        ("240625", {}, None),
    ],
)
def test_flight_date(name, tags, day):
    found = flight_date(name, tags)
    assert (found and found[0]) == (day and date(2024, 6, day))


def test_flights_make_one_table(tmp_path):
    rows = tally([shapely.box(0, 0, 10, 10), shapely.box(60, 0, 70, 10)], attributes={"date": "=1+1"})
    write_csv(tmp_path / "zones.csv", list(rows[0]), rows)
    days = {"late": None, "b": "2024-07-01", "c": "2024-06-01"}
    flights = {
        name: SimpleNamespace(folder=tmp_path, date=day, date_source=None) for name, day in days.items()
    }
    write_zones_by_date(tmp_path / "all.csv", flights)
    table = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert [(row["zone_number"], row["date"]) for row in table] == [
        (zone, day) for zone in "12" for day in ("2024-06-01", "2024-07-01", "")
    ]
    assert (table[2]["flight"], table[2]["attribute_date"], table[3]["crop_ha"]) == ("late", "'=1+1", "0.01")

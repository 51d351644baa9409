import math

import numpy as np
import pyproj
import pytest
from affine import Affine
from rasterio.crs import CRS

from agriseg.errors import InputError
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.units import format_area, parse_length_m


@pytest.mark.parametrize(
    ("text", "metres"),
    [("2cm", 0.02), (" 0.5 M", 0.5), ("1,5cm", 0.015), ("3ft", 0.9144), ("2cm/px", 0.02), ("0", 0)],
)
def test_lengths(text, metres):
    assert parse_length_m(text) == pytest.approx(metres)


@pytest.mark.parametrize("text", ["2", "-1m", "nan", "two cm", "1,500mm", "5 furlongs", ""])
def test_unclear_lengths_are_refused(text):
    with pytest.raises(InputError, match="such as 2cm"):
        parse_length_m(text)


@pytest.mark.parametrize(
    ("epsg", "transform"),
    [
        (32632, Affine(0.02, 0, 500_000, 0, -0.02, 5_600_000)),
        (32632, Affine.translation(500_000, 5_600_000) @ Affine.rotation(30) @ Affine.scale(0.02, -0.03)),
        (4326, Affine(2e-7, 0, 9, 0, -2e-7, 60)),
        (4326, Affine(2e-7, 0, -60, 0, 2e-7, -35)),
        (3857, Affine(0.05, 0, 1_000_000, 0, -0.05, 7_000_000)),
        (3857, Affine(0.05, 0, 1_000_000, 0, -0.05, 0)),
        (2263, Affine(0.1, 0, 1_000_000, 0, -0.1, 200_000)),
    ],
    ids=["utm", "rotated", "degrees", "south-up", "mercator", "mercator-equator", "feet"],
)
def test_areas_are_true_ground_areas(epsg, transform):
    corners = transform @ (np.array([0, 900, 900, 0]), np.array([0, 0, 700, 700]))
    outline = pyproj.Transformer.from_crs(epsg, 4326, always_xy=True).transform(*corners)
    true_m2 = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0])
    grid = Grid(700, 900, transform, CRS.from_epsg(epsg))
    assert grid.area_m2(Window(0, 0, 700, 900), np.ones((700, 900), bool)) == pytest.approx(true_m2, rel=1e-3)
    assert grid.gsd_m == pytest.approx(math.sqrt(true_m2 / 700 / 900), rel=1e-3)


@pytest.mark.parametrize("pixel_m", [1, 50, 1000])
def test_mercator_pixels_have_their_own_area_at_any_extent(pixel_m):
    at, rows = Affine(pixel_m, 0, 1e6, 0, -pixel_m, 8e6), [0, 137, 800]
    whole = Grid(800, 800, at, CRS.from_epsg(3857)).pixel_areas_m2(rows, 400)
    alone = [
        Grid(2, 2, at @ Affine.translation(399, row - 1), CRS.from_epsg(3857)).gsd_m ** 2 for row in rows
    ]
    assert whole == pytest.approx(alone, rel=1e-5)


def test_areas_are_shown_in_a_unit_that_suits_them():
    assert list(map(format_area, [0, 4.83e-5, 0.0168, 12_345.6])) == [
        "0 m²",
        "0.483 m²",
        "168 m²",
        "12,346 ha",
    ]
    assert format_area(0.0168, whole_ha=3) == "0.0168 ha"


def test_pixels_in_degrees_shrink_towards_the_poles():
    globe = Grid(180, 360, Affine(1, 0, -180, 0, -1, 90), CRS.from_epsg(4326))
    area_m2 = globe.area_m2(Window(0, 0, 180, 360), np.ones((180, 360), bool))
    assert area_m2 == pytest.approx(510.066e12, rel=1e-3)


@pytest.mark.parametrize("crs", [None, CRS.from_epsg(4326)], ids=["none", "metres-called-degrees"])
def test_without_a_usable_crs_only_a_stated_size_gives_areas(crs):
    transform = Affine(0.02, 0, 500_000, 0, -0.02, 5_600_000)
    assert Grid(10, 10, transform, crs).gsd_m is None
    assert Grid(10, 10, transform, crs, stated_gsd_m=0.05).gsd_m == 0.05

"""Promises about windows, areas and prescriptions, for sizes and places that nobody chose."""

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from fakes import colour_model
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import write_mosaic
from rasterio.crs import CRS

from agriseg import map_field, prescribe
from agriseg.imagery.ground import Grid, metres_per_degree
from agriseg.imagery.pixels import Window, tile
from agriseg.imagery.vectors import covered
from agriseg.models.blending import Axis, Blender, WindowGrid, split_scores

EARTH = pyproj.Geod(ellps="WGS84")
SEEDS = st.integers(0, 2**16)


@st.composite
def axes(draw):
    step = draw(st.integers(1, 20))
    return Axis(draw(st.integers(1, 60)), step, draw(st.integers(0, step)))


@st.composite
def grids(draw, height, width):
    """Pixels of about 5 to 50 cm, stretched and turned, anywhere that crops grow."""
    longitude, latitude = draw(st.floats(-179, 179)), draw(st.floats(-55, 68))
    epsg = draw(st.sampled_from([4326, 3857, 32601 + int(longitude + 180) // 6 + 100 * (latitude < 0)]))
    corner = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).transform(longitude, latitude)
    side = draw(st.floats(0.1, 0.3)) * (1e-5 if epsg == 4326 else 1)
    scale = Affine.scale(side, side * draw(st.sampled_from([-1, 1, -0.6, -1.5])))
    turn = Affine.rotation(draw(st.just(0) | st.floats(0, 360)))
    return Grid(height, width, Affine.translation(*corner) @ turn @ scale, CRS.from_epsg(epsg))


def true_area_m2(grid):
    corners = grid.transform @ (np.array([0, 1, 1, 0]) * grid.width, np.array([0, 0, 1, 1]) * grid.height)
    outline = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(*corners)
    return abs(EARTH.polygon_area_perimeter(*outline)[0])


def blended(rows, cols, scores_in):
    grid = WindowGrid(rows, cols)
    blender, whole = Blender(grid), np.full((rows.length, cols.length), np.nan)
    for window in grid:
        middle, rim = split_scores(grid, window, np.float32([scores_in(window)]))
        for place, final in [middle, *blender.add(window, rim)]:
            part = whole[window.slices][place.slices]
            assert np.isnan(part).all()
            part[:] = final[0]
    return whole


@given(axes(), axes(), SEEDS)
def test_windows_that_agree_blend_to_the_whole_image(rows, cols, seed):
    image = np.random.default_rng(seed).random((rows.length, cols.length))
    np.testing.assert_allclose(blended(rows, cols, lambda window: image[window.slices]), image, atol=1e-6)


@given(axes(), axes(), SEEDS)
def test_a_blend_lies_between_the_windows_that_hold_the_pixel(rows, cols, seed):
    random = np.random.default_rng(seed)
    lowest, highest = np.ones((rows.length, cols.length)), np.zeros((rows.length, cols.length))

    def scores_in(window):
        scores = np.full(window[2:], random.random())
        np.minimum(lowest[window.slices], scores, out=lowest[window.slices])
        np.maximum(highest[window.slices], scores, out=highest[window.slices])
        return scores

    whole = blended(rows, cols, scores_in)
    assert ((lowest - 1e-6 <= whole) & (whole <= highest + 1e-6)).all()


@settings(max_examples=40)
@given(grids(300, 200), st.integers(30, 300))
def test_windows_add_up_to_the_area_on_the_ellipsoid(grid, size):
    total = sum(grid.area_m2(window, np.ones(window[2:], bool)) for window in tile(300, 200, size))
    is_at_face_value = grid.crs.to_epsg() > 32000  # UTM, as in a GIS.
    assert total == pytest.approx(true_area_m2(grid), rel=2e-3 if is_at_face_value else 1e-5)


@given(st.floats(-88, 88))
def test_a_degree_has_its_true_length(latitude):
    east, north = EARTH.inv(0, latitude, 1e-4, latitude)[2], EARTH.inv(0, latitude, 0, latitude + 1e-4)[2]
    assert metres_per_degree(latitude) == pytest.approx((east * 1e4, north * 1e4), rel=1e-7)


@given(
    st.lists(st.tuples(*[st.integers(0, 40).map(lambda n: n / 2)] * 2), min_size=2, max_size=9, unique=True)
)
def test_neighbouring_plots_count_each_pixel_once(centres):
    plots = shapely.voronoi_polygons(shapely.MultiPoint(centres), extend_to=shapely.box(-9, -9, 30, 30))
    assert (sum(covered(plot, Window(0, 0, 20, 20)).astype(int) for plot in plots.geoms) == 1).all()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return colour_model(
        tmp_path_factory.mktemp("model") / "m.agriseg", {"soil": (60,) * 3, "weed": (200,) * 3}
    )


@settings(max_examples=12)
@given(
    grids(30, 40), SEEDS, st.floats(0.5, 3), st.floats(0, 1), st.sampled_from(["shp", "isoxml", "geotiff"])
)
def test_every_weed_is_sprayed_and_the_totals_agree(
    tmp_path_factory, model, grid, seed, cell_m, buffer_m, kind
):
    folder, is_weed = tmp_path_factory.mktemp("field"), np.random.default_rng(seed).random((30, 40)) < 0.01
    values = np.uint8([60 + 140 * is_weed] * 3)
    write_mosaic(folder / "a.tif", values, tags="red green blue", crs=grid.crs, transform=grid.transform)
    (mapped,) = map_field(folder / "a.tif", folder / "maps", model=model).results
    narrow, wide = (
        prescribe(mapped.report.parent, folder, rate=120, cell_m=cell_m, buffer_m=reach, format=kind)
        for reach in (buffer_m, buffer_m + 0.5)
    )
    weed_ha = true_area_m2(grid) * is_weed.mean() / 1e4
    assert (mapped.classes["weed"].area_ha, narrow.target_area_ha) == pytest.approx([weed_ha] * 2, rel=3e-3)
    assert narrow.target_untreated_ha == pytest.approx(0, abs=1e-9)
    assert weed_ha <= narrow.treated_area_ha <= wide.treated_area_ha
    assert narrow.total_product == pytest.approx(120 * narrow.treated_area_ha)

import json
import math
import re

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from isoxml.converter.np_grid import to_numpy_array
from isoxml.util.isoxml_io import isoxml_from_path
from scipy import ndimage

from agriseg import InputError, prescribe
from agriseg.field.prescribe import DEFAULT_BUFFER_M
from agriseg.field.spray.cells import Cells
from agriseg.field.spray.sieve import Sieve
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import NODATA, tile

SOIL, CROP, WEED = range(3)
FORMATS = ["shp", "isoxml", "geotiff"]
UTM = Affine(0.1, 0, 400_000, 0, -0.1, 5_500_000), 32632
PLACES = {
    "utm": UTM,
    "degrees": (Affine(2e-6, 0, -60.3, 0, -1e-6, -34.6), 4326),
    "feet": (Affine(0.3, 0, 6_300_000, 0, -0.3, 2_100_000), 2227),
    "mercator": (Affine(0.2, 0, 1_100_000, 0, -0.2, 8_400_000), 3857),
    "rotated": (Affine(0.08, 0.06, 400_000, 0.06, -0.08, 5_500_000), 32632),
    "south-up": (Affine(0.1, 0, 400_000, 0, 0.1, 5_500_000), 32632),
    "coarse": (Affine(1.5, 0, 400_000, 0, -1.5, 5_500_000), 32632),
}


class Field:
    """A saved map, and a plane in true metres on which to judge what is written for it."""

    def __init__(self, folder, classes, place=UTM, names=("soil", "crop", "weed")):
        self.folder, self.classes, (self.transform, self.epsg) = folder, classes, place
        folder.mkdir(parents=True, exist_ok=True)
        height, width = classes.shape
        crs = self.epsg and f"EPSG:{self.epsg}"
        with rasterio.open(
            folder / "classes.tif", "w", "GTiff", width, height, 1, crs, self.transform, "uint8", NODATA
        ) as dataset:
            dataset.write(classes, 1)
            dataset.update_tags(classes=json.dumps(names), background='["soil"]')
        self.to_wgs84 = pyproj.Transformer.from_crs(self.epsg or 32632, 4326, always_xy=True).transform
        lon, lat = self.to_wgs84(self.transform.c, self.transform.f)
        self.plane = pyproj.Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")

    def degrees(self, pixels):
        placed = shapely.affinity.affine_transform(pixels, self.transform.to_shapely())
        return shapely.transform(placed, self.to_wgs84, interleaved=False)

    def metres(self, degrees):
        return shapely.transform(degrees, self.plane, interleaved=False)

    def box(self, *bounds):
        return self.metres(self.degrees(shapely.box(*bounds)))

    def pixels(self, class_id):
        found = np.argwhere(self.classes == class_id)
        return shapely.union_all([self.box(col, row, col + 1, row + 1) for row, col in found])

    def polygons(self, name, *boxes):
        parts = shapely.MultiPolygon([self.degrees(shapely.box(*box)) for box in boxes])
        (self.folder / f"{name}.geojson").write_text(shapely.to_geojson(parts))
        return self.folder / f"{name}.geojson"

    def written(self, result):
        """Every cell or polygon of a prescription in metres, and its rate, by readers other than ours."""
        if result.format == "shp":
            meta, _, wkb, (rates, _) = pyogrio.raw.read(result.path)
            assert (meta["crs"], meta["geometry_type"]) == ("EPSG:4326", "Polygon")
            return self.metres(shapely.from_wkb(wkb)), rates
        if result.format == "isoxml":
            data, binaries = isoxml_from_path(result.path)
            grid = data.tasks[0].grids[0]
            rates = to_numpy_array(binaries[grid.filename], grid) * float(data.value_presentations[0].scale)
            west, south = float(grid.minimum_east_position), float(grid.minimum_north_position)
            at = Affine(grid.cell_east_size, 0, west, 0, grid.cell_north_size, south)
        else:
            with rasterio.open(result.path) as dataset:
                assert (dataset.crs.to_epsg(), dataset.dtypes, dataset.nodata) == (4326, ("float32",), None)
                rates, at = dataset.read(1), dataset.transform
        rows, cols = np.indices(rates.shape).reshape(2, -1)
        x, y = at.c + cols * at.a, at.f + rows * at.e
        return self.metres(shapely.box(x, y, x + at.a, y + at.e)), rates.ravel()

    def sprayed(self, result):
        shapes, rates = self.written(result)
        return shapely.union_all(shapes[rates > 0])


def scattered(seed=0):
    return np.random.default_rng(seed).choice(np.arange(3, dtype=np.uint8), (60, 80), p=[0.9, 0.095, 0.005])


def filled(class_id):
    return np.full((100, 100), class_id, np.uint8)


@settings(max_examples=150, deadline=None)
@given(
    corner=st.tuples(st.floats(-3, 10), st.floats(-3, 10)),
    sides=st.tuples(st.floats(0.01, 6), st.floats(0.01, 2)),
    angle=st.floats(0, 2 * math.pi) | st.sampled_from([0, math.pi / 2, math.pi]),
    reach=st.floats(0, 3) | st.just(0),
)
def test_a_cell_is_marked_if_and_only_if_it_is_in_reach(corner, sides, angle, reach):
    cells = Cells(0, 0, 1, 1, width_m=0.7, height_m=0.9, rows=9, cols=11)
    shape = shapely.affinity.rotate(shapely.box(0, 0, *sides), angle, (0, 0), use_radians=True)
    shape = shapely.affinity.translate(shape, *corner)
    marked = np.zeros(cells.shape, np.uint8)
    cells.mark(marked, 1, *shapely.get_coordinates(shape)[:4].T[:, :, None], reach)
    y, x = np.indices(cells.shape) * np.array([0.9, 0.7])[:, None, None]
    assert marked[
        shapely.dwithin(shapely.box(x + 1e-6, y + 1e-6, x + 0.699999, y + 0.899999), shape, reach)
    ].all()
    assert not marked[shapely.distance(shapely.box(x, y, x + 0.7, y + 0.9), shape) > reach + 1e-6].any()


@pytest.mark.parametrize("reach", [0, 0.2, 1.5])
def test_a_crowd_marks_the_same_cells_as_its_shapes_do(reach):
    cells, random = Cells(0, 0, 1, 1, width_m=0.7, height_m=0.9, rows=90, cols=110), np.random.default_rng(0)
    spots = np.repeat(random.uniform(-5, 85, (2, 1, 100)), 20, axis=2) + random.normal(0, 0.7, (2, 1, 2000))
    x, y = spots + np.array([[0, 0.3, 0.28, -0.02], [0, 0.1, 0.16, 0.06]])[:, :, None]
    singly = random.choice(np.array([0, 1, 3], np.uint8), cells.shape, p=[0.6, 0.2, 0.2])
    together = singly.copy()
    cells.mark(singly, 2, x, y, reach)
    cells.mark_crowd(together, 2, x, y, reach)
    np.testing.assert_array_equal(together, singly)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("buffer_m", [0, 0.3])
def test_treated_cells_match_brute_force_in_every_format(tmp_path, place, buffer_m):
    field = Field(tmp_path / "north", scattered(), PLACES[place])
    weeds, cell_m = field.pixels(WEED), 4 if place == "coarse" else 0.5
    results = [
        prescribe(field.folder, tmp_path / "usb", rate=150.5, cell_m=cell_m, buffer_m=buffer_m, format=format)
        for format in FORMATS
    ]
    for result in results[1:]:
        cells, rates = field.written(result)
        assert shapely.length(cells) == pytest.approx(4 * cell_m, rel=1e-3)
        assert rates[shapely.dwithin(shapely.buffer(cells, -1e-3), weeds, buffer_m)] == pytest.approx(150.5)
        assert not rates[shapely.distance(cells, weeds) > buffer_m + 1e-3].any()
    for result in results:
        sprayed = field.sprayed(result)
        assert sprayed.buffer(1e-3).contains(weeds.buffer(buffer_m))
        assert result.treated_area_ha == pytest.approx(sprayed.area / 1e4, 1e-4)
        assert result.treated_area_ha == pytest.approx(results[0].treated_area_ha)
        assert result.total_product == pytest.approx(150.5 * sprayed.area / 1e4, 1e-4)
        mapped = field.box(0, 0, 80, 60)
        assert result.treated_share == pytest.approx((sprayed & mapped).area / mapped.area, abs=0.02)
        assert result.saving == pytest.approx(1 - sprayed.area / field.box(0, 0, 80, 60).area, abs=2e-3)
        assert (result.target_area_ha, result.target_untreated_ha) == pytest.approx(
            (weeds.area / 1e4, 0), 2e-3
        )


@pytest.mark.parametrize(
    ("unit", "rate", "ddi", "counts"),
    [
        ("l/ha", 200, 1, 2_000_000),
        ("kg/ha", 12.5, 6, 1250),
        ("gal/ac", 10, 1, 935_396),
        ("lb/ac", 100, 6, 11_209),
    ],
)
def test_isoxml_starts_in_the_south_west_and_counts_in_its_own_units(tmp_path, unit, rate, ddi, counts):
    classes = filled(SOIL)
    classes[-8, 8] = WEED
    field = Field(tmp_path / "north", classes)
    boundary = field.polygons("boundary", (-30, -30, 130, 130))
    result = prescribe(field.folder, tmp_path, rate=rate, unit=unit, format="isoxml", buffer_m=0)
    data, binaries = isoxml_from_path(tmp_path / "TASKDATA")
    assert np.frombuffer(binaries["GRD00001"], "<i4").tolist() == [counts] + [0] * 35
    assert data.tasks[0].treatment_zones[0].process_data_variables[0].process_data_ddi == bytes([0, ddi])
    assert result.total_product == pytest.approx(rate * 4 / (4046.856 if "ac" in unit else 1e4), 1e-3)

    prescribe(field.folder, tmp_path, rate=rate, unit=unit, format="isoxml", boundary=boundary)
    (partfield,) = isoxml_from_path(tmp_path / "TASKDATA")[0].partfields
    ring = [(float(point.east), float(point.north)) for point in partfield.polygons[0].line_strings[0].points]
    assert field.metres(shapely.Polygon(ring)).hausdorff_distance(field.box(-30, -30, 130, 130)) < 1e-3
    assert partfield.area == 256
    assert data.products[0].amount_ddi is None  # A rate's DDI is not one of an amount.


@pytest.mark.parametrize("format", FORMATS)
def test_no_spray_falls_outside_the_limits(tmp_path, format):
    field = Field(tmp_path / "north", filled(WEED), PLACES["rotated"])
    pond, ditch = (41, 41, 42, 42), (70, -10, 70.2, 110)
    limits = {
        "boundary": field.polygons("boundary", (10, 10, 90, 90)),
        "exclude": [field.polygons("pond", pond), field.polygons("ditch", ditch)],
    }
    result = prescribe(field.folder, tmp_path, rate=200, cell_m=0.5, format=format, **limits)
    allowed = field.box(10, 10, 90, 90) - field.box(*pond) - field.box(*ditch)
    sprayed = field.sprayed(result)
    assert (sprayed - allowed).area < 1e-4
    assert sprayed.buffer(1e-3).contains(allowed.buffer(0 if format == "shp" else -0.71))
    assert result.field_area_ha == pytest.approx(allowed.area / 1e4, 1e-4)
    assert result.target_untreated_ha == pytest.approx((100 - sprayed.area) / 1e4, abs=0.3e-4)


def test_targets_count_as_untreated_when_their_cell_is_cut_in_the_next_window(tmp_path):
    classes = np.zeros((3000, 3000), np.uint8)
    classes[1200:1800, 1999] = WEED
    field = Field(tmp_path / "north", classes)
    ditch = field.polygons("ditch", (2001, 0, 2003, 3000))
    result = prescribe(field.folder, tmp_path, rate=200, cell_m=9, format="isoxml", exclude=str(ditch))
    missed = field.box(1999, 1200, 2000, 1800) - field.sprayed(result)
    assert missed.area > 1
    assert result.target_untreated_ha == pytest.approx(missed.area / 1e4, abs=0.1e-4)


def test_unmapped_ground_inside_the_boundary_gets_the_stated_rate(tmp_path):
    classes = filled(SOIL)
    classes[40:50, 40:50] = classes[:10] = NODATA
    field = Field(tmp_path / "north", classes)
    boundary = field.polygons("boundary", (0, 9.6, 130, 100), (500, 0, 600, 100))
    unmapped = field.box(40, 40, 50, 50) | field.box(100.5, 9.6, 130, 100)
    for stated, expected in [(None, 200), (80, 80)]:
        result = prescribe(
            field.folder, tmp_path, rate=200, cell_m=0.2, boundary=boundary, unmapped_rate=stated
        )
        sprayed = field.sprayed(result)
        assert sprayed.buffer(1e-3).contains(unmapped)
        assert unmapped.buffer(0.3).contains(sprayed)
        assert set(field.written(result)[1]) == {expected} == {result.unmapped_rate}
        assert result.unmapped_area_ha == pytest.approx(unmapped.area / 1e4, 1e-3)
    for options in [{}, {"boundary": boundary, "unmapped_rate": 0}]:
        assert field.sprayed(prescribe(field.folder, tmp_path, rate=200, **options)).is_empty


def test_an_excluded_ditch_counts_although_it_lies_beside_the_map(tmp_path):
    field = Field(tmp_path / "north", filled(WEED))
    ditch, boundary = field.polygons("ditch", (101, -50, 150, 150)), field.polygons("edge", (0, 0, 130, 100))
    for limits in [{}, {"boundary": boundary}]:
        sprayed = field.sprayed(prescribe(field.folder, tmp_path, rate=200, exclude=[ditch], **limits))
        assert (sprayed & field.box(101, -50, 150, 150)).area < 1e-4
        assert sprayed.buffer(1e-3).contains(field.box(0, 0, 101, 100))
    with pytest.raises(InputError, match="overlaps the ground that could be sprayed"):
        prescribe(field.folder, tmp_path, rate=200, exclude=[field.polygons("far", (900, 0, 950, 50))])


def test_points_are_refused_as_exclusions_and_noted_in_a_boundary(tmp_path):
    field, path = Field(tmp_path / "north", filled(WEED)), tmp_path / "both.geojson"
    shapes = shapely.Point(5, 5), shapely.box(0, 0, 50, 50)
    features = [{"geometry": field.degrees(shape).__geo_interface__} for shape in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with pytest.raises(InputError, match="1 of its features are not polygons"):
        prescribe(field.folder, tmp_path, rate=200, exclude=[path])
    assert (
        "1 of the boundary's features" in prescribe(field.folder, tmp_path, rate=200, boundary=path).notes[0]
    )


def test_a_farms_other_layers_are_not_sprayed_as_field(tmp_path):
    field, farm = Field(tmp_path / "north", filled(WEED)), tmp_path / "farm.gpkg"

    def add(layer, *bounds):
        wkb = shapely.to_wkb([field.degrees(shapely.box(*bounds))])
        pyogrio.raw.write(farm, wkb, [], [], layer=layer, geometry_type="Polygon", crs="EPSG:4326")

    add("north", 0, 0, 90, 100)
    add("south", 0, 200, 90, 300)
    assert prescribe(field.folder, tmp_path, rate=200, boundary=farm).treated_area_ha == pytest.approx(
        9e-3, 1e-3
    )
    add("ditch", 90, 0, 100, 100)
    with pytest.raises(InputError, match=r"layers lie on the map \(ditch, north\)"):
        prescribe(field.folder, tmp_path, rate=200, boundary=farm)


def test_weeds_that_no_cell_can_reach_are_not_called_absent(tmp_path):
    field = Field(tmp_path / "north", filled(WEED))
    strip = field.polygons("strip", (10, 10, 25, 90))
    result = prescribe(field.folder, tmp_path, rate=200, format="isoxml", boundary=strip)
    assert (result.notes[0], result.target_untreated_ha) == ("No cell is treated.", pytest.approx(0.01))


def test_a_datum_is_never_ignored(tmp_path):
    def notes(crs):
        folder = Field(tmp_path / "north", scattered()).folder
        with rasterio.open(folder / "classes.tif", "r+") as dataset:
            dataset.crs = crs
        return " ".join(prescribe(folder, tmp_path, rate=200).notes)

    assert "metres off" not in notes("+proj=utm +zone=32 +ellps=GRS80")
    assert "EPSG:23032 to WGS 84 can be metres off" in notes("EPSG:23032")
    assert "metres off" in notes("+proj=utm +zone=32 +ellps=bessel +towgs84=598,74,418")
    with pytest.raises(InputError, match="no known shift"):
        notes("+proj=utm +zone=32 +ellps=bessel")


@pytest.mark.parametrize("format", FORMATS)
def test_any_folder_name_will_do(tmp_path, format):
    field = Field(tmp_path / "Süd #1! [new]", filled(WEED))
    boundary = field.polygons("edge!", (0, 0, 99, 99))
    for _ in range(2):
        result = prescribe(field.folder, field.folder / "rx!.zip", rate=200, format=format, boundary=boundary)
    assert result.path.is_relative_to(field.folder / "rx!.zip")
    assert result.path.is_file()
    assert not list(tmp_path.rglob(".*"))


def test_the_minimum_patch_is_judged_as_patches_are_listed(tmp_path):
    classes = filled(SOIL)
    classes[10, 10] = classes[11, 11] = classes[50, 50] = classes[80, 80:82] = WEED
    classes[50, 51] = CROP
    field = Field(tmp_path / "north", classes)
    result = prescribe(field.folder, tmp_path, rate={"crop": 50, "weed": 200}, cell_m=0.5, min_patch_m2=0.02)
    assert result.target_untreated_ha == pytest.approx(0.04 / 1e4)
    assert field.sprayed(result).contains(field.box(80, 80, 82, 81))


def test_a_neighbouring_field_is_not_sprayed_as_unmapped_ground(tmp_path):
    field = Field(tmp_path / "north", filled(SOIL))
    farm = field.polygons("farm", (0, 0, 90, 100), (95, 0, 300, 100))
    with pytest.raises(InputError, match="1 of its polygons are mostly unmapped"):
        prescribe(field.folder, tmp_path, rate=200, boundary=farm)


def test_the_highest_class_rate_wins_and_small_patches_can_be_left(tmp_path):
    classes = filled(SOIL)
    classes[10:30, 10:30], classes[20, 20:22], classes[80, 80] = CROP, WEED, WEED
    field = Field(tmp_path / "north", classes)
    result = prescribe(field.folder, tmp_path, rate={"crop": 50, "Weed": 200}, cell_m=0.5, min_patch_m2=0.02)
    patches, rates = field.written(result)
    assert sorted(rates) == [50, 200]
    assert patches[rates == 200][0].contains(field.box(20, 20, 21, 21))
    assert shapely.area(patches).sum() == pytest.approx(shapely.union_all(patches).area)
    assert result.target_untreated_ha == pytest.approx(0.01 / 1e4)
    assert result.total_product == pytest.approx(shapely.area(patches) @ rates / 1e4)


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 999), size=st.integers(4, 24), least=st.integers(1, 30))
def test_patches_are_sized_whole_across_windows(seed, size, least):
    mask = np.random.default_rng(seed).random((21, 23)) < 0.55
    grid = Grid(21, 23, Affine.identity(), stated_gsd_m=0.1)
    windows = list(tile(21, 23, size))
    sieve = Sieve(grid, least / 100)
    for window in windows:
        sieve.add(window, mask[window.slices])
    labels, _ = ndimage.label(mask)
    expected = mask & (np.bincount(labels.ravel()) >= least)[labels]
    for window in windows:
        np.testing.assert_array_equal(sieve.keep(window, mask[window.slices]), expected[window.slices])


def test_a_map_without_rows_needs_fallow(tmp_path, cli):
    field = Field(tmp_path / "north", (scattered() == WEED).astype(np.uint8), names=("soil", "vegetation"))
    (field.folder / "summary.json").write_text('{"rows": {"found": false}}')
    status, _, error = cli(
        "prescribe", field.folder, "--class", "weed", "--rate", 200, "-o", tmp_path / "usb"
    )
    assert (status, "no crop rows" in error, (tmp_path / "usb").exists()) == (2, True, False)
    assert prescribe(field.folder, tmp_path, rate=200, fallow=True).rates == {"vegetation": 200}
    rows = Field(tmp_path / "south", scattered())
    assert prescribe(rows.folder, tmp_path, rate=9, fallow=True).rates == {"crop": 9, "weed": 9}


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


@pytest.mark.parametrize(
    ("format", "files"),
    [
        ("shp", ["Rx/Sud_1.shp", "Rx/Sud_1.shx", "Rx/Sud_1.dbf", "Rx/Sud_1.prj"]),
        ("isoxml", ["TASKDATA/TASKDATA.XML", "TASKDATA/GRD00001.bin"]),
        ("geotiff", ["DJI/Rx/Sud_1.tif", "DJI/Rx/Sud_1.tfw", "DJI/Shapefile/Sud_1.shp"]),
    ],
)
def test_a_usb_stick_loses_nothing(tmp_path, format, files):
    usb, field = tmp_path / "usb", Field(tmp_path / "a" / "Süd 1", scattered())
    notes = (usb / files[0]).with_name("notes.txt")
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    prescribe(field.folder, usb, rate=100, format=format)
    again = prescribe(field.folder, usb, rate=200, format=format)
    assert field.written(again)[1].max() == pytest.approx(200)
    assert notes.read_text() == "mine"
    assert {*files, f"Sud_1-{format}.html"} <= contents(usb).keys()

    def assert_refused(folder):
        before = contents(usb)
        with pytest.raises(InputError, match="another field"):
            prescribe(folder, usb, rate=300, format=format)
        assert contents(usb) == before

    assert_refused(Field(tmp_path / "b" / "SÜD 1", scattered()).folder)
    assert_refused(Field(field.folder, scattered(), PLACES["feet"]).folder)
    (usb / files[0]).write_text("as applied")
    assert_refused(Field(field.folder, scattered()).folder)


def test_the_layouts_folder_is_not_nested_in_itself(tmp_path):
    field = Field(tmp_path / "north", scattered())
    result = prescribe(field.folder, tmp_path / "TASKDATA", rate=200, format="isoxml")
    assert result.path == tmp_path / "TASKDATA" / "TASKDATA.XML"
    assert field.written(result)[1].max() == 200


def test_command_writes_a_sheet_in_which_names_stay_text(tmp_path, cli):
    field = Field(tmp_path / "north", scattered(), names=("soil", "<script>", "weed"))
    options = "--class weed --rate 200 --class <script> --rate 50 --unit L/ha --cell 50cm --min-patch 25cm2"
    status, shown, _ = cli("prescribe", field.folder, *options.split(), "-o", tmp_path)
    record = json.loads((tmp_path / "north-shp.json").read_text())
    sheet = (tmp_path / "north-shp.html").read_text("utf-8")
    assert (status, record["rates"]) == (0, {"weed": 200, "<script>": 50})
    assert (record["cell_m"], record["buffer_m"], record["min_patch_m2"]) == pytest.approx(
        (0.5, DEFAULT_BUFFER_M, 0.0025)
    )
    assert f"{record['total_product']:.4g} l<" in sheet
    assert "<script>" not in sheet
    assert "200 l/ha on weed" in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rate 0", "cannot be applied"),
        ("--rate nan", "cannot be applied"),
        ("--rate 1 --rate 2", "one --rate"),
        ("--rate 1 --class thistle", "Choose from soil, crop, weed"),
        ("--rate 1 --class crop --fallow", "without --class"),
        ("--rate 1 --unit oz", "l/ha"),
        ("--rate 1 --cell 2", "not a length"),
        ("--rate 1 --cell 1mm", "out of range"),
        ("--rate 1 --min-patch 5cm", "not an area"),
        ("--rate 1 --format kml", "isoxml"),
        ("--rate 1 --unmapped-rate 5", "--boundary"),
        ("--rate 0.015 --unit kg/ha --format isoxml", "too coarse"),
    ],
)
def test_bad_options_write_nothing(tmp_path, cli, options, cause):
    field = Field(tmp_path / "north", scattered())
    status, _, error = cli("prescribe", field.folder, *options.split(), "-o", tmp_path / "usb")
    assert (status, cause in error, (tmp_path / "usb").exists()) == (2, True, False)


def test_the_summary_counts_no_overhang_and_keeps_one_unit(tmp_path, cli):
    classes = np.full((110, 110), WEED, np.uint8)
    classes[:, 50:52], classes[0, 51] = SOIL, NODATA
    classes[50:53, 50:52] = WEED
    field = Field(tmp_path / "north", classes)
    pond = field.polygons("pond", (0, 0, 10, 10))
    _, shown, _ = cli("prescribe", field.folder, "--rate", 200, "--exclude", pond, "-o", tmp_path)
    record = json.loads((tmp_path / "north-shp.json").read_text())
    assert record["treated_area_ha"] > record["field_area_ha"]
    assert re.search(r"100\.0% of 120 m² treated", shown)
    assert re.search(r"untreated: 1 m² of 118\.9 m²", shown)


def test_unusable_maps_are_refused(tmp_path):
    Field(tmp_path / "photo", scattered(), (UTM[0], None))
    Field(tmp_path / "empty", filled(NODATA))
    Field(tmp_path / "county", scattered(), (Affine(900, 0, 400_000, 0, -900, 5_500_000), 32632))
    causes = {
        "photo": "no place on Earth",
        "empty": "no mapped ground",
        "county": "50 million",
        "": "such as",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            prescribe(tmp_path / name, tmp_path / "usb", rate=200)


def test_single_pixels_at_window_seams_far_from_the_centre_are_hit(tmp_path):
    classes = np.zeros((1300, 2500), np.uint8)
    classes[[0, 499, 500, 999, 1299], [0, 499, 1500, 2000, 2499]] = WEED
    field = Field(tmp_path / "north", classes, (Affine(0.4, 0, 1_100_000, 0, -0.4, 8_400_000), 3857))
    sprayed = field.sprayed(prescribe(field.folder, tmp_path, rate=200, cell_m=0.5, buffer_m=0))
    assert sprayed.buffer(1e-3).contains(field.pixels(WEED))
    assert field.pixels(WEED).buffer(0.71).contains(sprayed)

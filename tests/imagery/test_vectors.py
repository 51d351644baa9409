import json
import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS

from agriseg.errors import InputError
from agriseg.imagery.crs import parse_crs, reproject
from agriseg.imagery.ground import Grid, pixel_grid
from agriseg.imagery.vectors import read_shapes, read_zones

GRID = Grid(100, 100, Affine(1, 0, 500_000, 0, -1, 5_000_100), CRS.from_epsg(32632))
PLOT = shapely.box(500_010, 5_000_060, 500_030, 5_000_090)
DRIVERS = {".geojson": "GeoJSON", ".gpkg": "GPKG", ".kml": "KML", ".shp": "ESRI Shapefile"}


def save(path, geometries=(PLOT,), epsg=4326, **options):
    move = pyproj.Transformer.from_crs(32632, epsg, always_xy=True).transform
    moved = shapely.force_3d(shapely.transform(list(geometries), move, interleaved=False), 120)
    pyogrio.raw.write(
        path,
        shapely.to_wkb(moved),
        [np.full(len(moved), "007 Süd", object)],
        ["plot"],
        driver=DRIVERS[path.suffix],
        geometry_type="Polygon Z" if path.suffix == ".shp" else "Unknown",
        crs=f"EPSG:{epsg}",
        **options,
    )
    return path


def assert_is_the_plot(shapes):
    (shape,) = shapes
    assert shape.geometry.bounds == pytest.approx((10, 10, 30, 40), abs=1e-3)
    assert not shape.geometry.has_z
    assert shape.attributes["plot"] == "007 Süd"


@pytest.mark.parametrize("suffix", DRIVERS)
@pytest.mark.parametrize("epsg", [4326, 32633])
def test_every_format_gives_the_same_plot(tmp_path, suffix, epsg):
    saved = save(tmp_path / f"plots{suffix}", epsg=epsg)
    assert_is_the_plot(read_shapes(saved, GRID))


def test_zip_as_a_mac_makes_it(tmp_path):
    save(tmp_path / "plots.shp")
    with zipfile.ZipFile(tmp_path / "done!.zip", "w") as archive:
        for part in tmp_path.glob("plots.*"):
            archive.write(part, f"my plots/{part.name.upper()}")
            archive.writestr(f"__MACOSX/my plots/._{part.name}", "resource fork")
    assert_is_the_plot(read_shapes(tmp_path / "done!.zip", GRID))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_geojson_as_windows_saves_it(tmp_path, encoding):
    path = save(tmp_path / "plots.geojson")
    path.write_text(path.read_text("utf-8"), encoding)
    assert_is_the_plot(read_shapes(path, GRID))


def test_layers_points_and_crossed_rings(tmp_path):
    bowtie = shapely.Polygon([(500_000 + x, 5_000_000 + y) for x, y in [(0, 0), (10, 10), (10, 0), (0, 10)]])
    path = save(tmp_path / "farm.gpkg", layer="trial")
    save(path, [bowtie, PLOT.centroid], 32632, layer="wet")
    plot, repaired = read_shapes(path, GRID)
    assert (plot.attributes["layer"], repaired.attributes["layer"]) == ("trial", "wet")
    assert repaired.geometry.is_valid
    assert repaired.geometry.area == pytest.approx(50)


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".kml"])
def test_no_zone_is_dropped(tmp_path, suffix):
    path = save(tmp_path / f"plots{suffix}", [PLOT.centroid, PLOT.exterior, PLOT])
    point, line, plot = read_zones(path, GRID)
    assert (point.geometry.is_empty, line.geometry.is_empty, line.attributes["plot"]) == (
        True,
        True,
        "007 Süd",
    )
    assert_is_the_plot([plot])


def test_zones_may_all_lie_in_the_next_field_but_not_in_the_next_country(tmp_path):
    near, far = (save(tmp_path / f"{m}.gpkg", [shapely.affinity.translate(PLOT, m)]) for m in (900, 90_000))
    assert read_zones(near, GRID)[0].geometry.bounds == pytest.approx((910, 10, 930, 40))
    with pytest.raises(InputError, match="the 10 km around it"):
        read_zones(far, GRID)


def test_a_geopackages_own_key_is_an_attribute(tmp_path):
    path, wkb = tmp_path / "plots.gpkg", shapely.to_wkb([PLOT, PLOT])
    options = {"geometry_type": "Polygon", "crs": "EPSG:32632", "layer_options": {"FID": "plot_id"}}
    pyogrio.raw.write(path, wkb, [np.array([101, 205])], ["plot_id"], **options)
    assert [zone.attributes for zone in read_zones(path, GRID)] == [{"plot_id": 101}, {"plot_id": 205}]


def test_kml_as_people_paste_it(tmp_path):
    path = save(tmp_path / "plots.kml")
    path.write_bytes(b"\n" + path.read_bytes().replace(b",", b" , "))
    assert_is_the_plot(read_shapes(path, GRID))


@pytest.mark.parametrize("folder", ["plots/", "plots.shp/"])
def test_zip_with_a_folder_named_like_the_layer(tmp_path, folder):
    save(tmp_path / "plots.shp")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.mkdir(folder)
        for part in tmp_path.glob("plots.*"):
            archive.write(part, folder * ("." in folder) + part.name)
    assert_is_the_plot(read_shapes(tmp_path / "all.zip", GRID))


def test_a_damaged_kmz_is_an_input_error(tmp_path):
    path = tmp_path / "plots.kmz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(save(tmp_path / "doc.kml"), "doc.kml")
    content = path.read_bytes()
    path.write_bytes(content[:37] + b"\xff" * 20 + content[57:])
    with pytest.raises(InputError, match="not a readable"):
        read_shapes(path, GRID)


def test_what_cannot_be_placed_is_refused_with_its_cause(tmp_path):
    save(tmp_path / "bare.shp").with_suffix(".prj").unlink()
    save(tmp_path / "far.gpkg", [shapely.box(0, 0, 1, 1)])
    save(tmp_path / "points.kml", [PLOT.centroid])
    (tmp_path / "metres.geojson").write_text(shapely.to_geojson(PLOT))
    link = {"crs": {"type": "link", "properties": {"href": "bare.prj"}}}
    (tmp_path / "linked.geojson").write_text(json.dumps(PLOT.__geo_interface__ | link))
    (tmp_path / "esri.json").write_text('{"geometryType": "esriGeometryPolygon", "features": []}')
    causes = {
        "esri.json": "not GeoJSON",
        "bare.shp": "no coordinate system",
        "far.gpkg": "none of its polygons overlaps",
        "points.kml": "no polygons",
        "metres.geojson": "do not fit",
        "linked.geojson": "no coordinate system",
        "absent.gpkg": "no such file",
        "plots.csv": "polygons are read from",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_shapes(tmp_path / name, GRID)
    with pytest.raises(InputError, match="no georeference"):
        read_shapes(tmp_path / "far.gpkg", pixel_grid(9, 9))


@pytest.mark.parametrize("suffix", [*DRIVERS, ".zip"])
def test_a_file_cannot_point_to_another(tmp_path, suffix):
    source = f"<SrcDataSource>{save(tmp_path / 'other.gpkg')}</SrcDataSource>"
    path = tmp_path / f"plots{suffix}"
    path.write_text(f'<OGRVRTDataSource><OGRVRTLayer name="other">{source}</OGRVRTLayer></OGRVRTDataSource>')
    path.with_suffix(".shx").touch()
    with pytest.raises(InputError, match=r"not a readable|no polygons"):
        read_shapes(path, GRID)


@pytest.mark.parametrize(
    ("raster", "zones", "count"),
    [
        ("data-to-science/test.tif", "zones_inside_test_tif.geojson", 20),
        ("denmark/RGB_small.tif", "marker2016_small.shp", 276),
        ("plantcv/rgb.tif", "square_crop_with_plotname.geojson", 2),
    ],
)
def test_real_files(shared_data, raster, zones, count):
    path = shared_data / "rasters" / raster
    with rasterio.open(path) as dataset:
        grid = Grid(dataset.height, dataset.width, dataset.transform, dataset.crs)
    assert len(read_shapes(path.with_name(zones), grid)) == count


@pytest.mark.parametrize(
    "text",
    [
        "epsg:32632",
        "urn:ogc:def:crs:EPSG::32632",
        "urn:x-ogc:def:crs:EPSG:6.6:32632",
        "http://www.opengis.net/def/crs/EPSG/0/32632",
        "+init=epsg:32632",
        "+proj=utm +zone=32 +datum=WGS84",
        pyproj.CRS(32632).to_wkt(),
        pyproj.CRS(32632).to_wkt("WKT1_ESRI"),
    ],
)
def test_a_coordinate_system_is_read_in_any_spelling(text):
    for degrees in ("EPSG:4326", "WGS84", "urn:ogc:def:crs:OGC:1.3:CRS84"):
        placed = reproject(np.array([(9.0, 0)]), parse_crs(degrees), parse_crs(text))
        assert placed == pytest.approx(np.array([(500_000, 0)]), abs=1e-6)


def test_a_coordinate_system_is_never_read_from_another_file(tmp_path):
    (tmp_path / "other.prj").write_text(pyproj.CRS(32632).to_wkt(), "utf-8")
    with pytest.raises(ValueError, match="WKT"):
        parse_crs(str(tmp_path / "other.prj"))

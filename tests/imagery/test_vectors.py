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
from agriseg.imagery.ground import Grid, pixel_grid
from agriseg.imagery.vectors import read_shapes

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
    with pytest.raises(InputError, match="1 of its features are not polygons"):
        read_shapes(path, GRID, only_polygons=True)


def test_what_cannot_be_placed_is_refused_with_its_cause(tmp_path):
    save(tmp_path / "bare.shp").with_suffix(".prj").unlink()
    save(tmp_path / "far.gpkg", [shapely.box(0, 0, 1, 1)])
    save(tmp_path / "points.kml", [PLOT.centroid])
    (tmp_path / "metres.geojson").write_text(shapely.to_geojson(PLOT))
    link = {"crs": {"type": "link", "properties": {"href": "bare.prj"}}}
    (tmp_path / "linked.geojson").write_text(json.dumps(PLOT.__geo_interface__ | link))
    causes = {
        "bare.shp": "no coordinate system",
        "far.gpkg": "none of its 1 polygons overlaps",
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

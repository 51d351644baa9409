import csv
import json
import re
import subprocess
import sys
import threading
import warnings

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from affine import Affine
from fakes import colour_model
from mosaics import ONE_CM, UTM, noise, write_mosaic
from PIL import Image
from rasterio.env import get_gdal_config
from rasterio.features import rasterize

from agriseg import InputError, map_field, prescribe
from agriseg.field import patch_file, preview
from agriseg.field.job import MapJob
from agriseg.imagery.pixels import tile
from agriseg.models.card import Scaling
from agriseg.models.windows import Block

BANDS = ("red", "green", "nir")
COLOURS = {"soil": (120, 110, 115), "crop": (40, 130, 230), "weed": (70, 200, 170)}
FILES = {"classes.tif", "patches.gpkg", "report.html", "summary.json"}

TRUTH = np.zeros((150, 260), np.uint8)
TRUTH[20:130, 80:110] = 1
TRUTH[90:100, 150:250] = TRUTH[10:14, 200:205] = 2
TRUTH[:40, :50] = 255
SCENE = np.moveaxis(np.uint8(list(COLOURS.values()))[TRUTH % 255] * (TRUTH != 255)[..., None], 2, 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "colours.agriseg"
    options = {"gsd_m": 0.01, "coarsest_gsd_m": 0.04, "optional_bands": ("nir",), "scope": "Beet at 1 cm."}
    return colour_model(path, COLOURS, BANDS, gates=True, scaling=Scaling(kind="scene"), **options)


def mosaic(path, values=SCENE, **options):
    return write_mosaic(path, values, **{"names": BANDS, "nodata": 0} | options)


def plots(path, **boxes):
    """Rectangles given in pixels."""
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.box(*ONE_CM @ box[:2], *ONE_CM @ box[2:]).__geo_interface__,
        }
        for name, box in boxes.items()
    ]
    crs = {"type": "name", "properties": {"name": UTM}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


def band(path):
    with rasterio.open(path) as file:
        return file.read(1)


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture(scope="module")
def result(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("map")
    return map_field(mosaic(folder / "field.tif"), folder / "out", model=model).results[0]


def test_the_class_raster_is_a_cog_on_the_inputs_grid(result):
    assert names_in(result.folder) == FILES
    with rasterio.open(result.folder / "classes.tif") as file:
        np.testing.assert_array_equal(file.read(1), TRUTH, strict=True)
        assert (file.transform, file.crs, file.nodata) == (ONE_CM, UTM, 255)
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert len({file.colormap(1)[class_id] for class_id in range(3)}) == 3
        assert json.loads(file.tags()["classes"]) == list(COLOURS)
        assert json.loads(file.tags()["background"]) == ["soil"]


def test_the_summary(result):
    summary = json.loads((result.folder / "summary.json").read_text())
    weed = summary["classes"]["weed"]
    assert (weed["pixels"], weed["area_ha"], weed["patches"]) == (1020, pytest.approx(1020e-8), 2)
    assert summary["valid_pixels"] == sum(each["pixels"] for each in summary["classes"].values()) == 37_000
    assert summary["bands"]["nir"] == "band 3, by its description"
    assert summary["divisors"]["nir"] == pytest.approx(115 / 0.45)
    assert str(result.folder.parent) not in json.dumps(summary)


@pytest.mark.parametrize("batch_vertices", [1, 10**6])
def test_patches_lie_on_their_pixels(tmp_path, model, monkeypatch, batch_vertices):
    monkeypatch.setattr(patch_file, "_BATCH_VERTICES", batch_vertices)
    turned = ONE_CM @ Affine.rotation(25)
    map_field(mosaic(tmp_path / "a.tif", transform=turned), tmp_path, model=model)
    layer, _, geometries, columns = pyogrio.raw.read(tmp_path / "a/patches.gpkg")
    polygons, fields = shapely.from_wkb(geometries), dict(zip(layer["fields"], columns, strict=True))
    assert (layer["crs"], len(polygons)) == (UTM, 3)
    ids = [list(COLOURS).index(name) for name in fields["class"]]
    np.testing.assert_array_equal(
        rasterize(zip(polygons, ids, strict=True), TRUTH.shape, transform=turned), TRUTH % 255
    )
    np.testing.assert_allclose(fields["area_m2"], shapely.area(polygons), rtol=1e-6)
    assert np.all((fields["confidence"] > 0.9) & (fields["confidence"] <= 1))


def test_a_bare_field_has_an_empty_layer(tmp_path, model):
    map_field(mosaic(tmp_path / "a.tif", SCENE[:, 50:, :70]), tmp_path, model=model)
    assert pyogrio.read_info(tmp_path / "a/patches.gpkg")["features"] == 0


@pytest.mark.parametrize(
    ("dtype", "gain"), [("uint16", 257), ("int16", 40), ("float32", 0.002), ("float64", 0.004)]
)
def test_every_number_type_gives_the_same_map(tmp_path, model, dtype, gain):
    grainy = np.clip(SCENE + (noise(3, *TRUTH.shape, "int16") - 125) // 2, 1, 255).astype("uint8")
    mosaic(tmp_path / "in/a.tif", grainy)
    mosaic(tmp_path / "in/b.tif", grainy.astype(dtype) * gain)
    map_field(tmp_path / "in", tmp_path, model=model)
    assert np.mean(band(tmp_path / "a/classes.tif") == band(tmp_path / "b/classes.tif")) > 0.9999


def test_finer_imagery_is_mapped_on_its_own_grid(tmp_path, model):
    fine = mosaic(tmp_path / "a.tif", SCENE.repeat(2, 1).repeat(2, 2), transform=ONE_CM @ Affine.scale(0.5))
    [found] = map_field(fine, tmp_path, model=model).results
    assert band(found.folder / "classes.tif").shape == (300, 520)
    assert found.classes["crop"].area_ha == pytest.approx(3300e-8, rel=0.02)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_photo_maps_in_pixels_unless_its_scale_is_given(tmp_path, model, cli):
    Image.fromarray(np.dstack([*SCENE, (TRUTH != 255) * np.uint8(255)])).save(tmp_path / "a.png")
    command = "map", tmp_path / "a.png", "-o", tmp_path, "-m", model, "--bands", "red,green,nir"
    status, shown, _ = cli(*command)
    assert (status, "1,020 px" in shown, "nir: band 3" in shown) == (0, True, True)
    np.testing.assert_array_equal(band(tmp_path / "a/classes.tif"), TRUTH)
    assert json.loads((tmp_path / "a/summary.json").read_text())["classes"]["weed"]["area_ha"] is None
    cli(*command, "--gsd", "1cm")
    assert json.loads((tmp_path / "a/summary.json").read_text())["valid_area_ha"] == pytest.approx(37_000e-8)


def test_one_file_per_band(tmp_path, model, cli):
    options = [
        f"--band={name}={mosaic(tmp_path / f'north_field_{name}.tif', plane[None], names=None)}"
        for name, plane in zip(BANDS, SCENE, strict=True)
    ]
    assert cli("map", *options, "-o", tmp_path / "out", "-m", model)[0] == 0
    np.testing.assert_array_equal(band(tmp_path / "out/north_field/classes.tif"), TRUTH)
    assert cli("map", *options[::-1], "-o", tmp_path / "out", "-m", model)[0] == 0


def test_optional_outputs_and_the_boundary(tmp_path, model):
    boundary = plots(tmp_path / "edge.geojson", field=(0, 0, 120, 150))
    extras = dict.fromkeys(["indices", "confidence", "gates", "tta"], True)
    [found] = map_field(
        mosaic(tmp_path / "a.tif"), tmp_path, model=model, boundary=boundary, **extras
    ).results
    outside = (TRUTH == 255) | (np.arange(260) >= 120)
    np.testing.assert_array_equal(band(found.folder / "classes.tif"), np.where(outside, 255, TRUTH))
    for name in ("confidence.tif", "nir_reliance.tif"):
        np.testing.assert_array_equal(band(found.folder / name) > 100, outside)
    ndvi = band(found.folder / "ndvi.tif")
    np.testing.assert_array_equal(np.isnan(ndvi), outside)
    assert ndvi[50, 90] == pytest.approx(190 / 270)


def test_a_prescription_keeps_to_the_maps_boundary(tmp_path, model):
    boundary = plots(tmp_path / "edge.geojson", west=(60, 0, 140, 150), overlapping=(120, 0, 180, 150))
    source = mosaic(tmp_path / "a.tif")
    [found] = map_field(source, tmp_path, model=model, boundary=boundary).results
    assert found.valid_pixels == 120 * 150
    spray = prescribe(found.folder, tmp_path / "spray", rate=200, cell_m=10, buffer_m=2)
    assert spray.treated_area_ha == pytest.approx(1.2 * 1.5 / 10_000, rel=0.01)
    map_field(source, tmp_path, model=model)
    assert {path.name for path in found.folder.iterdir()} == FILES


def test_flights_with_the_same_file_name_give_one_table(tmp_path, model):
    for day in ("2026-05-01", "2026-05-09"):
        mosaic(tmp_path / "flights" / day / "odm_orthophoto.tif")
    zones = plots(tmp_path / "plots.geojson", a=(70, 10, 120, 140), far=(900, 0, 950, 50))
    batch = map_field(tmp_path / "flights", tmp_path / "out", model=model, zones=zones, inset_m=0.1)
    assert table(tmp_path / "out/2026-05-09/odm_orthophoto/zones.csv")[0]["crop_share"] == "1"
    rows = table(tmp_path / "out/zones_by_date.csv")
    assert [(row["name"], row["date"][-2:]) for row in rows] == [
        ("a", "01"),
        ("a", "09"),
        ("far", "01"),
        ("far", "09"),
    ]
    assert "1 of the zones" in batch.results[0].notes[0]


def test_a_rerun_drops_its_old_outputs_and_keeps_the_users_files(tmp_path, model):
    mosaic(tmp_path / "a.tif")
    map_field(tmp_path, tmp_path, model=model, confidence=True)
    (tmp_path / "a/classes.tif.aux.xml").write_text("<PAMDataset/>")
    (tmp_path / "a/zones.csv").write_text("mine")
    assert not map_field(tmp_path, tmp_path, model=model).failures
    assert names_in(tmp_path / "a") == FILES | {"zones.csv"}
    with pytest.raises(InputError, match="agriseg did not make this file"):
        map_field(tmp_path, tmp_path, model=model, zones=plots(tmp_path / "p.geojson", a=(0, 0, 99, 99)))
    assert (tmp_path / "a/zones.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["Flur süd 100% (2)", "new!field", "a#b;c", "upload.zip"])
def test_any_name_will_do(tmp_path, model, name):
    [found] = map_field(mosaic(tmp_path / name / f"{name}.tif"), tmp_path / name / name, model=model).results
    assert names_in(found.folder) == FILES
    assert names_in(tmp_path) == {name}


def test_another_inputs_result_is_never_replaced(tmp_path, model):
    map_field(mosaic(tmp_path / "may/a.tif"), tmp_path / "out", model=model)
    with pytest.raises(InputError, match="was not made from this file"):
        map_field(mosaic(tmp_path / "june/a.tif", SCENE[:, 50:]), tmp_path / "out", model=model)
    np.testing.assert_array_equal(band(tmp_path / "out/a/classes.tif"), TRUTH)


def test_a_killed_run_leaves_the_old_result_and_nothing_that_looks_finished(tmp_path, model):
    map_field(mosaic(tmp_path / "a.tif"), tmp_path / "out", model=model)
    code = (
        "import os, sys, agriseg; source, output, model = sys.argv[1:];"
        "agriseg.map_field(source, output, model=model, progress=lambda _, done: done > 0.5 and os._exit(9))"
    )
    mosaic(tmp_path / "a.tif", SCENE[:, ::-1])
    assert (
        subprocess.run([sys.executable, "-c", code, tmp_path / "a.tif", tmp_path / "out", model]).returncode
        == 9
    )
    assert {path.parent.name for name in FILES for path in (tmp_path / "out").rglob(name)} == {"a"}
    assert len([path for name in FILES for path in (tmp_path / "out").rglob(name)]) == len(FILES)
    np.testing.assert_array_equal(band(tmp_path / "out/a/classes.tif"), TRUTH)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"names": None}, (), "--bands red,green,blue"),
        ({"names": ["blue", "green", "nir"]}, (), "needs red"),
        ({"transform": ONE_CM @ Affine.scale(10)}, (), "Fly at 1 cm"),
        ({"values": SCENE * 0}, (), "there is no imagery"),
        ({"names": ["red", "green", "thermal"]}, ("--indices",), "no index"),
        ({}, ("--gsd", "2"), "such as 2cm"),
        ({}, ("--inset", "1m"), "needs --zones"),
        ({}, ("--zones", "missing.geojson"), "missing.geojson"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(tmp_path, model, cli, options, arguments, message):
    source = mosaic(tmp_path / "a.tif", **options)
    status, _, error = cli("map", source, "-o", tmp_path / "out", "-m", model, *arguments)
    assert (status, error.count("\n"), names_in(tmp_path)) == (2, 1, {"a.tif"})
    assert message in error


def test_a_batch_goes_on_past_a_truncated_file(tmp_path, model, cli):
    whole = mosaic(tmp_path / "in/b.tif", names=None, photometric="rgb").read_bytes()
    (tmp_path / "in/a.tif").write_bytes(whole[:60_000])
    status, _, error = cli("map", tmp_path / "in", "-o", tmp_path / "out", "-m", model)
    assert (status, names_in(tmp_path / "out")) == (1, {"b"})
    assert "a.tif: the file is damaged or cut short" in error


def test_the_report_is_offline_and_keeps_zone_names_as_text(tmp_path, model):
    zones = plots(
        tmp_path / "p.geojson", **{"<script>x()</script>": (60, 0, 120, 150), "=1+1": (140, 0, 260, 150)}
    )
    [found] = map_field(mosaic(tmp_path / "a.tif"), tmp_path, model=model, zones=zones).results
    page = found.report.read_text(encoding="utf-8")
    assert page.count("<script>") == 1
    assert all(
        text in page for text in ("&lt;script&gt;x()", "Beet at 1 cm.", "band 3, by its description", "NDVI")
    )
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert table(found.folder / "zones.csv")[1]["name"] == "'=1+1"


def test_the_overview_is_seamless_and_bounded(monkeypatch):
    monkeypatch.setattr(preview, "OVERVIEW_PIXELS", 1000)
    overview = preview.Overview(*TRUTH.shape, BANDS)
    for window in tile(*TRUTH.shape, 64):
        bands = {name: plane[window.slices] for name, plane in zip(BANDS, SCENE, strict=True)}
        overview.add(Block(window, TRUTH[window.slices], TRUTH[window.slices], None, bands))
    assert overview.classes.size <= 1000
    np.testing.assert_array_equal(overview.classes, TRUTH[:: overview.step, :: overview.step])


def test_zones_beside_the_raster_and_points_get_their_rows(tmp_path, model):
    zones = plots(tmp_path / "p.geojson", far=(900, 0, 950, 50), stake=(5, 5, 6, 6))
    content = json.loads(zones.read_text())
    content["features"][1]["geometry"] = shapely.Point(ONE_CM @ (99, 99)).__geo_interface__
    zones.write_text(json.dumps(content))
    [found] = map_field(mosaic(tmp_path / "a.tif"), tmp_path, model=model, zones=zones).results
    notes = {row["name"]: row["zone_note"] for row in table(found.folder / "zones.csv")}
    assert notes == {"far": "off the raster", "stake": "it has no area"}


def test_another_batchs_table_is_never_replaced(tmp_path, model):
    options = {"model": model, "zones": plots(tmp_path / "p.geojson", a=(0, 0, 99, 99))}
    rasters = [mosaic(tmp_path / f"{name}.tif") for name in "abc"]
    for _ in range(2):
        map_field(rasters[:2], tmp_path / "out", **options)
    with pytest.raises(InputError, match="other flights"):
        map_field(rasters[1:], tmp_path / "out", **options)
    assert [row["flight"] for row in table(tmp_path / "out/zones_by_date.csv")] == ["a", "b"]


@pytest.mark.parametrize("again", ["one flight", "one flight into its subfolder", "all without zones"])
def test_a_table_of_flights_goes_when_one_of_them_is_mapped_anew(tmp_path, model, again):
    options = {"model": model, "zones": plots(tmp_path / "p.geojson", a=(0, 0, 99, 99))}
    rasters, out = [mosaic(tmp_path / "in/a.tif"), mosaic(tmp_path / "in/may/b.tif")], tmp_path / "out"
    map_field(rasters, out, **options)
    map_field(rasters[0], out, **options)
    map_field(mosaic(tmp_path / "other.tif"), out, model=model)
    assert [row["flight"] for row in table(out / "zones_by_date.csv")] == ["a", "may/b"]
    if again == "all without zones":
        map_field(rasters, out, model=model)
    else:
        raster, folder = (rasters[0], out) if again == "one flight" else (rasters[1], out / "may")
        map_field(raster, folder, inset_m=0.1, **options)
    assert not (out / "zones_by_date.csv").exists()
    map_field(rasters, out, **options)
    assert len(table(out / "zones_by_date.csv")) == 2


def test_small_mosaics_mapped_side_by_side_equal_those_mapped_alone(tmp_path, model, monkeypatch):
    for module in ("field.map", "jobs.side_by_side"):
        monkeypatch.setattr(f"agriseg.{module}.core_count", lambda: 2)
    threads, run = set(), MapJob.run
    monkeypatch.setattr(MapJob, "run", lambda job: threads.add(threading.get_ident()) or run(job))
    files = [mosaic(tmp_path / f"{n}.tif", np.roll(SCENE, 9 * n, 2), crs=None) for n in range(6)]
    cache, filters = get_gdal_config("GDAL_CACHEMAX"), list(warnings.filters)
    batch = map_field(files, tmp_path / "maps", model=model, bands="red,green,nir")
    assert len(threads) == 2
    assert (get_gdal_config("GDAL_CACHEMAX"), warnings.filters) == (cache, filters)
    for number, made in enumerate(batch.results):
        np.testing.assert_array_equal(band(made.folder / "classes.tif"), np.roll(TRUTH, 9 * number, 1))
    assert len(batch.results) == 6

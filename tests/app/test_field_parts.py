import asyncio
import base64
import io
import sqlite3
from contextlib import closing
from unittest.mock import MagicMock

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from fakes import colour_model
from mosaics import noise, write_mosaic
from PIL import Image
from rasterio.enums import Resampling

from agriseg.app.field import scene as scenes
from agriseg.app.field import spray_step, tasks
from agriseg.app.field.outlines import Outlines, geopackage, plot_shapes
from agriseg.app.field.preview import read_reduced, write_preview
from agriseg.app.field.project import PlotGrid, Project, Spray
from agriseg.app.field.scene import FALSE_COLOUR, NDVI, NDVI_COLOURS, TRUE_COLOUR, open_scene
from agriseg.app.workspace import Workspace
from agriseg.datasets.open import open_dataset
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.jobs.batch import no_progress

RGB = ("red", "green", "blue")


def project_of(folder, values, names=RGB, **options):
    write_mosaic(folder / "a!b.tif", values, names, **options)
    return Project(Workspace(folder), "a!b.tif")


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


@pytest.fixture
def project(tmp_path):
    return project_of(tmp_path, noise(3))


@pytest.fixture
def outlines(project):
    return Outlines(project, open_scene(project).grid)


@pytest.mark.parametrize(
    ("names", "views"),
    [
        (RGB, [TRUE_COLOUR]),
        (("nir", "green", "red"), [FALSE_COLOUR, NDVI]),
        ((*RGB, "nir"), [TRUE_COLOUR, FALSE_COLOUR, NDVI]),
    ],
)
def test_views_follow_the_bands(tmp_path, names, views):
    assert list(open_scene(project_of(tmp_path, noise(len(names)), names)).views) == views


def test_ndvi_has_the_colour_of_its_legend(tmp_path):
    values = np.array([[[1000, 3000]], [[1000, 1000]]], np.uint16)
    picture = open_scene(project_of(tmp_path, values, ("nir", "red"))).picture(NDVI, Window(0, 0, 1, 2), 1)
    np.testing.assert_allclose(picture[0, :, :3], [NDVI_COLOURS[0], NDVI_COLOURS[2]], atol=3)


@pytest.mark.parametrize("helped_by", ["nothing", "overviews", "preview"])
def test_a_reduced_view_is_the_same_however_it_is_read(tmp_path, monkeypatch, helped_by):
    monkeypatch.setattr("agriseg.app.field.preview.core_count", lambda: 3)
    values, mask = np.full((3, 1100, 2100), 100, np.uint8), np.full((1100, 2100), True)
    values[:, ::2, :1024], mask[:, 1536:] = 0, False
    project = project_of(tmp_path, values, mask=mask)
    if helped_by == "overviews":
        with rasterio.open(project.mosaic, "r+") as file:
            file.build_overviews([2, 4, 8], Resampling.average)
    if helped_by != "nothing":
        monkeypatch.setattr(scenes, "_QUICK_PIXELS", 100_000)
    scene, everything = open_scene(project), Window(0, 0, 1100, 2100)
    assert scene.needs_preview == (helped_by == "preview")
    if scene.needs_preview:
        assert scene.picture(TRUE_COLOUR, everything, 16) is None
        write_preview(project.mosaic, None, scene.shown_bands, scene.preview, progress=no_progress)
    picture = scene.picture(TRUE_COLOUR, everything, 16)
    assert picture.shape == (69, 132, 4)
    assert (picture[:, :95, 3] == 255).all() and not picture[:, 98:, 3].any()
    np.testing.assert_allclose(picture[:, :62, 0], picture[0, 80, 0] / 2, atol=6)


@pytest.mark.parametrize(
    ("dtype", "value"), [("uint8", 255), ("uint16", 65535), ("int32", 900), ("float32", 0.3)]
)
def test_a_reduced_rim_keeps_its_brightness(tmp_path, dtype, value):
    mask = np.random.default_rng(0).random((67, 61)) < 0.7
    project = project_of(tmp_path, np.full((3, *mask.shape), value, dtype), mask=mask)
    reduced = read_reduced(open_scene(project).source, Window(0, 0, *mask.shape), RGB, 8)
    assert reduced.valid.shape == (9, 8) and reduced.valid.mean() > 0.9
    np.testing.assert_allclose(reduced.values[:, reduced.valid], value, rtol=0.02)


def test_outlines_are_labels_that_training_reads(project, outlines):
    outlines.add(square(0, 0, 20), "soil")
    outlines.add(square(5, 5, 4), "weed")
    outlines.add(square(55, 35, 100), "weed")
    data = open_dataset(project.mosaic, labels=outlines.path)
    classes = data.samples[0].read_labels(Window(0, 0, 40, 60)).classes
    assert data.classes == ("soil", "weed")
    assert np.bincount(classes.ravel())[:2].tolist() == [400 - 16, 16 + 25]


def test_erasing_takes_the_top_outline_and_undo_goes_back_to_nothing(project, outlines):
    def names():
        fresh = Outlines(project, open_scene(project).grid)
        return [shape.attributes["class"] for shape in fresh.read()]

    outlines.add(square(0, 0, 20), "soil")
    outlines.add(square(5, 5, 4), "weed")
    for point, left in (((50, 30), ["soil", "weed"]), ((6, 6), ["soil"]), ((6, 6), [])):
        outlines.erase(point)
        assert names() == left
    for left in (["soil"], ["soil", "weed"], ["soil"], []):
        outlines.undo()
        assert names() == left
    assert not outlines.can_undo


def test_a_crossed_outline_is_kept_and_an_empty_one_refused(outlines):
    outlines.add([(0, 0), (10, 10), (10, 0), (0, 10)], "weed")
    for points in (square(100, 100, 5), [(0, 0), (5, 5), (9, 9)], [(1, 1)]):
        with pytest.raises(InputError, match="no pixel"):
            outlines.add(points, "weed")
    assert [shape.geometry.area for shape in outlines.read()] == [pytest.approx(50)]


def test_a_column_added_in_a_gis_is_kept_and_a_damaged_file_is_left_alone(outlines, tmp_path):
    outlines.add(square(0, 0, 20), "soil")
    edited = tmp_path / "edited.gpkg"
    edited.write_bytes(outlines.path.read_bytes())
    meta, _, geometry, columns = pyogrio.raw.read(edited)
    edited.unlink()
    options = {"crs": meta["crs"], "geometry_type": "MultiPolygon"}
    pyogrio.raw.write(edited, geometry, [*columns, np.array(["wet"], object)], ["class", "note"], **options)
    edited.replace(outlines.path)
    outlines.add(square(30, 0, 20), "weed")
    assert [shape.attributes["note"] for shape in outlines.read()] == ["wet", None]
    outlines.path.write_bytes(b"damaged")
    with pytest.raises(InputError):
        outlines.add(square(0, 0, 20), "soil")
    assert outlines.path.read_bytes() == b"damaged"


@pytest.mark.parametrize("last_two", [[(300, 200), (0, 200)], [(0, 200), (300, 200)]])
def test_a_grid_fills_its_corners_in_either_order(last_two):
    plots = plot_shapes(PlotGrid(corners=[(0, 0), (300, 0), *last_two], rows=2, columns=3, gap_percent=20))
    assert [plot.attributes["plot"] for plot in plots] == ["R1C1", "R1C2", "R1C3", "R2C1", "R2C2", "R2C3"]
    assert plots[5].geometry.normalize().equals_exact(shapely.box(210, 110, 290, 190).normalize(), 1e-6)


def test_corners_that_make_no_block_are_refused():
    with pytest.raises(InputError, match="corners"):
        plot_shapes(PlotGrid(corners=[(0, 0), (100, 0), (20, 20), (0, 100)]))


@pytest.mark.parametrize(("has_weed", "format"), [(True, "shp"), (True, "isoxml"), (False, "shp")])
def test_the_spray_picture_shows_the_treated_area_around_the_weed(tmp_path, has_weed, format):
    values = np.full((3, 300, 400), 50, np.uint8)
    values[:, 100:120, 250:270] = 200 if has_weed else 50
    project = project_of(tmp_path, values)
    model = colour_model(tmp_path / "m.agriseg", {"soil": (50, 50, 50), "weed": (200, 200, 200)})
    tasks.map_mosaic(project.mosaic, project.file("map"), project.stamp(), progress=no_progress, model=model)
    assert project.is_map_current()
    spray = Spray(cell_m=0.5, buffer_m=0, format=format)
    preview = tasks.preview_spray(project.file("map"), "a", spray, open_scene(project).grid)
    picture = Image.open(io.BytesIO(base64.b64decode(preview.picture.partition(",")[2])))
    treated = np.array(picture.convert("RGBA"))[..., 3] > 0
    assert treated.sum() * 1e-8 == pytest.approx(preview.prescription.treated_area_ha, rel=0.03)
    assert treated[100:120, 250:270].all() == has_weed
    project.change(gsd_m=0.02)
    assert not project.is_map_current()


def test_undo_keeps_a_copy_of_what_a_gis_has_saved_since(project, outlines):
    outlines.add(square(0, 0, 20), "soil")
    outlines.add(square(30, 0, 20), "weed")
    edited = geopackage("outlines", outlines.read() * 2, open_scene(project).grid)
    outlines.path.write_bytes(edited)
    outlines.undo()
    outlines.undo()
    assert [copy.read_bytes() for copy in outlines.path.parent.glob("*.kept-*")] == [edited]


def test_outlines_wait_for_a_gis_to_close_them_and_it_may_delete_them_all(outlines):
    outlines.add(square(0, 0, 20), "soil")
    with closing(sqlite3.connect(outlines.path, isolation_level=None)) as gis:
        gis.executescript("PRAGMA journal_mode=WAL; DELETE FROM outlines")
        assert outlines.read() == []
        for edit in (outlines.undo, lambda: outlines.add(square(0, 0, 20), "weed")):
            with pytest.raises(InputError, match="open in a GIS"):
                edit()
    outlines.add(square(0, 0, 20), "weed")
    assert [shape.attributes["class"] for shape in outlines.read()] == ["weed"]


def test_a_map_is_outdated_by_a_sidecar_and_gone_with_its_mosaic(project, tmp_path):
    model = colour_model(tmp_path / "m.agriseg", {"soil": (50, 50, 50), "weed": (200, 200, 200)})
    tasks.map_mosaic(project.mosaic, project.file("map"), project.stamp(), progress=no_progress, model=model)
    scene = open_scene(project)
    project.mosaic.with_suffix(".tfw").write_text("1\n0\n0\n-1\n0\n0\n")
    assert project.figures() and not project.is_map_current() and open_scene(project) is not scene
    write_mosaic(tmp_path / "next.tif", noise(3) // 2, RGB).replace(project.mosaic)
    assert project.figures() is None


def test_bands_of_an_earlier_mosaic_do_not_lock_a_new_one_out(project):
    project.change(bands=[*RGB, "rededge", "nir"])
    assert open_scene(project).source.bands == RGB and project.settings().bands is None


def test_a_spray_setting_that_is_typed_and_taken_back_leaves_the_download_usable(monkeypatch):
    step = MagicMock(_shown=[200])
    step._project.name = "a.tif"
    step._wanted.side_effect = [[20], [200], [200], [200]]

    async def preview(run, call):
        return "preview"

    monkeypatch.setattr(spray_step.run, "io_bound", preview)
    for _ in range(2):
        asyncio.run(spray_step.SprayStep._follow(step))
    step._settle.assert_called_once_with("preview")
    assert step._shown == [200]

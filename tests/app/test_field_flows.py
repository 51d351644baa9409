import csv
import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from app_field import FieldPage
from app_server import Server
from fakes import colour_model
from mosaics import noise, write_mosaic
from playwright.sync_api import expect

import agriseg
from agriseg.simulation.field_demo import write_demo_field

RGB = ("red", "green", "blue")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo_field(tmp_path_factory.mktemp("demo"), 600, 800)


@pytest.fixture
def field(page, server):
    return FieldPage(page, server)


def results(server, mosaic):
    return server.folder / "agriseg-results" / "fields" / mosaic


def square(col, row, side=30):
    return [(col, row), (col + side, row), (col + side, row + side), (col, row + side)]


def test_from_a_mosaic_to_plot_figures_and_a_prescription(field, page, server, demo, tmp_path):
    shutil.copytree(demo.mosaic.parent, server.folder / "north")
    page.goto(server.url)
    page.get_by_text("Map a field").click()
    field.press("Open a mosaic")
    page.get_by_text("north", exact=True).click()
    page.get_by_text("field.tif", exact=True).click()
    field.wait_for_tiles()
    with page.expect_response(lambda response: "view=NDVI" in response.url and response.ok):
        field.press("NDVI")

    field.step("Plots")
    field.press("Draw a grid")
    field.sees("four corners")
    field.click(*square(200, 150, 300))
    page.get_by_label("Columns").fill("2")
    field.sees("8 plots")
    with page.expect_response(lambda response: "view=classes" in response.url and response.ok):
        field.press("Measure the plots")
    with field.download("All figures as CSV").open(encoding="utf-8") as file:
        plots = list(csv.DictReader(file))
    assert sum(float(plot["zone_area_ha"]) for plot in plots) == pytest.approx(9 * 0.81e-4, rel=0.02)
    shown = page.get_by_role("row").filter(has_text=plots[0]["plot"])
    expect(shown).to_contain_text(f"{100 * float(plots[0]['crop_share']):.1f}")

    field.step("Map")
    folder = results(server, "north/field.tif") / "map"
    summary = json.loads((folder / "summary.json").read_bytes())
    field.sees(f"{summary['classes']['weed']['area_ha'] * 1e4:.1f} m²")
    assert field.download("GeoTIFF").read_bytes() == (folder / "classes.tif").read_bytes()
    with page.expect_popup() as report:
        page.get_by_text("Report", exact=True).click()
    expect(report.value.get_by_role("heading").first).to_contain_text("field")
    report.value.close()

    field.step("Spray")
    page.get_by_label("Cell size").fill("0")
    field.sees("Cell size: enter a number")
    page.get_by_label("Cell size").fill("0.25")
    expected = agriseg.prescribe(folder, tmp_path / "cli", rate=200, cell_m=0.25, name="field")
    field.sees(f"{expected.treated_share:.1%} of")
    expect(page.locator(".leaflet-image-layer")).to_be_visible()
    with zipfile.ZipFile(field.download("Download the prescription")) as archive:
        assert archive.read("Rx/field.shp") == expected.path.read_bytes()

    field.step("Plots")
    field.press("Remove")
    field.step("Spray")
    field.sees("A prescription needs a new one")
    expect(page.get_by_text("Download the prescription")).to_be_hidden()


def test_a_large_mosaic_gets_an_overview(field, server):
    write_mosaic(server.folder / "large.tif", np.tile(noise(3, 64, 64), (80, 80)), RGB, tiled=True)
    field.open("large.tif")
    assert len(list(results(server, "large.tif").glob(".preview-*.tif"))) == 1


def test_a_cancelled_map_leaves_nothing_behind(page, demo, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    shutil.copy(demo.mosaic, tmp_path)
    setup = "import app_work, agriseg.app.field.tasks as t; t.map_mosaic = app_work.map_until_stopped"
    server = Server(tmp_path, setup=setup)
    try:
        field = FieldPage(page, server)
        field.open("field.tif")
        field.press("Map the field")
        field.sees("Held")
        field.press("Cancel")
        expect(page.get_by_role("button", name="Map the field")).to_be_enabled()
    finally:
        server.kill()
    assert [entry.name for entry in results(server, "field.tif").iterdir()] == ["settings.json"]


def test_outline_train_and_apply(field, page, server, demo):
    shutil.copy(demo.mosaic, server.folder / "taught.tif")
    field.open("taught.tif", "Teach")
    field.take_pen("soil")
    field.click(*square(300, 200), (300, 200))
    field.has_outlines("soil", 1)
    field.press("Train")
    field.sees("Outline some crop and some weed first")
    for number, name in enumerate(("crop", "weed")):
        field.take_pen(name)
        field.drag(square(400 + 60 * number, 300))
        field.has_outlines(name, 1)

    field.choose("For", "15 min")
    field.press("Train")
    field.sees("Stop and keep")
    page.reload()
    expect(page.locator(".score .heading")).to_have_text(re.compile(r"\d+%"))
    field.press("Stop and keep")
    field.press("Apply my-model-1")
    field.sees("The map is by my-model-1")
    summary = json.loads((results(server, "taught.tif") / "map" / "summary.json").read_bytes())
    assert (summary["model"]["name"], list(summary["classes"])) == ("my-model-1", ["soil", "crop", "weed"])


def test_outlines_and_undo_outlive_the_server_and_need_no_torch(page, demo, tmp_path):
    shutil.copy(demo.mosaic, tmp_path)
    server = Server(tmp_path, without=["torch"])
    try:
        field = FieldPage(page, server)
        field.open("field.tif", "Teach")
        field.sees('pip install ".[train]"')
        field.take_pen("weed")
        field.drag(square(300, 200, 100))
        field.drag(square(500, 200))
        field.has_outlines("weed", 2)
        field.press("Erase")
        field.sees("Click an outline")
        field.click((350, 250))
        field.has_outlines("weed", 1)
        server.kill()
        page.goto("about:blank")
        server.start()
        field.open("field.tif", "Teach")
        field.has_outlines("weed", 1)
        page.keyboard.press("Control+z")
        field.has_outlines("weed", 2)
    finally:
        server.kill()
    _, _, geometries, (names,) = pyogrio.raw.read(results(server, "field.tif") / "outlines.gpkg")
    assert list(names) == ["weed", "weed"]
    corners = (500_003, 5_599_997, 500_004, 5_599_998)
    assert shapely.from_wkb(geometries[0]).bounds == pytest.approx(corners, abs=0.03)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no < in a name")
def test_unnamed_bands_are_asked_for_and_markup_stays_text(field, page, server):
    markup = "<img src=x onerror=alert(1)>{{7*7}}"
    folder = server.folder / "markup"
    write_mosaic(folder / f"{markup}.tif", noise(3, 200, 300))
    (folder / f"broken{markup}.tif").write_text("not a mosaic")
    colour_model(folder / "colours.agriseg", {"soil": (0, 0, 0), markup: (200, 200, 200)})
    page.goto(f"{server.url}/field")
    field.press("Open a mosaic")
    page.get_by_text("markup", exact=True).click()
    page.get_by_text(f"broken{markup}.tif", exact=True).click()
    expect(page.get_by_role("alert").first).to_contain_text(
        f"markup/broken{markup}.tif: this is not a GeoTIFF"
    )
    field.press("Open a mosaic")
    page.get_by_text("markup", exact=True).click()
    page.get_by_text(f"{markup}.tif", exact=True).click()
    field.sees("Which band is which?")
    page.wait_for_function("() => window.did_handshake")  # Earlier events are sent in any order.
    field.choose("Camera", "Colour camera")
    field.press("Confirm the bands")
    field.sees("red, green, blue")
    field.wait_for_tiles()
    field.press("Open a model file")
    page.get_by_text("markup", exact=True).click()
    page.get_by_text("colours.agriseg").click()
    expect(page.locator(".q-select").last).to_contain_text("colours")
    field.step("Teach")
    field.take_pen(markup)
    field.drag(square(50, 50, 80))
    field.has_outlines(markup, 1)
    page.mouse.move(*field.on_screen(90, 90), steps=9)
    expect(page.locator(".leaflet-tooltip")).to_have_text(markup)
    assert page.locator("img[src=x]").count() == 0


def test_a_dropped_file_never_replaces_another(field, page, server, tmp_path):
    uploads = server.folder / "agriseg-results" / "uploads"
    for width, kept_as in ((60, "dropped.tif"), (70, "dropped (2).tif"), (60, "dropped.tif")):
        page.goto(f"{server.url}/field")
        page.wait_for_function("() => window.did_handshake")
        with page.expect_file_chooser() as chooser:
            page.locator(".drop").click()
        chooser.value.set_files(write_mosaic(tmp_path / "dropped.tif", noise(3, width=width), RGB))
        field.sees(f"{width} × 40 px")
        assert (uploads / kept_as).read_bytes() == (tmp_path / "dropped.tif").read_bytes()
    assert len(list(uploads.glob("dropped*"))) == 2

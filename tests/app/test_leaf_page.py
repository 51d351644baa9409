"""The leaf flow and the teach flow, walked in a browser."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from app_leaves import LeafTab
from app_server import Server
from leaf_drawings import ellipse, leaf_model, paint, paper
from PIL import Image
from playwright.sync_api import expect

from agriseg.app.leaf import sam

PER_SHEET = 24
MARKUP = "&lt;b&gt; #1 100% plant1_day{}.png"


def photo(path, size=1.0):
    """Leaves of 11,310 and 7,854 px at size 1."""
    rgb = paint(paper(300, 400), ellipse((100, 90), (72 * size, 50 * size)))
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(paint(rgb, ellipse((290, 90), (50 * size, 50 * size)))).save(path)
    return path


@pytest.fixture
def start(tmp_path):
    """Start a server of the test's own."""
    servers = []
    (tmp_path / "farm").mkdir()
    yield lambda **options: servers.append(Server(tmp_path / "farm", **options)) or servers[-1]
    for server in servers:
        server.kill()
        assert "Traceback" not in (errors := server.errors()), errors


def test_photos_are_measured_corrected_and_downloaded_without_pytorch(start, page, tmp_path):
    server, tab = start(without=["torch", "transformers"]), LeafTab(page)
    leaf_model(server.folder / "green.agriseg")
    photos = [photo(tmp_path / MARKUP.format(day), size) for day, size in ((1, 0.7), (2, 1.0))]
    Image.fromarray(paper(300, 400)).save(blank := tmp_path / "z plant1_day3.png")
    page.goto(f"{server.url}/leaves")
    page.wait_for_function("window.did_handshake")
    page.locator("input[type=file]").set_input_files([*photos, blank])
    expect(tab.cards).to_have_count(3)
    tab.sees("No cm² for 3 photos")
    tab.sees("Training needs PyTorch")
    with page.expect_download() as sheet:
        tab.press("A4")
    assert Path(sheet.value.path()).read_bytes().startswith(b"%PDF")

    tab.choose("Model", "green")
    tab.choose("Scale from", "Scanner")
    page.get_by_label("Resolution (dpi)").fill("254")
    tab.press("Measure again")
    expect(tab.cards.last).to_contain_text("1.9 cm²")
    expect(tab.cards.first).to_contain_text("no leaf")
    page.get_by_role("link", name=MARKUP.format(2)).click()
    assert tab.areas(2) == pytest.approx([1.13, 0.79], abs=0.011)

    tab.tool("Scale")
    tab.click((50, 250), (350, 250))
    page.get_by_label("Distance").fill("30")
    tab.press("Set scale")
    tab.sees("Scale from ruler 30cm")
    first, second = tab.areas(2)
    assert (first, second) == pytest.approx([113.1, 78.5], rel=0.015)

    tab.rows.nth(1).click()
    expect(page.locator("path.selected")).to_have_attribute("data-leaf", "2")
    tab.click((70, 90))
    expect(page.locator("tr.selected td").first).to_have_text("1")

    tab.tool("Split")
    tab.drag((100, 20), (100, 160))
    assert sum(tab.areas(3)[:2]) == pytest.approx(first, abs=0.011)
    tab.tool("Merge")
    tab.click((70, 90), (130, 90))
    assert tab.areas(2) == [first, second]

    tab.press("Add")
    tab.sees("This needs PyTorch and transformers")
    tab.press("Draw outlines instead")
    expect(page.locator(".q-dialog")).to_have_count(0)
    tab.tool("Draw")
    tab.click((100, 180), (200, 180), (200, 280), (100, 280), (100, 180))
    assert tab.areas(3)[2] == pytest.approx(100, rel=0.025)
    tab.tool("Select")
    tab.click((70, 90))
    page.keyboard.press("Delete")
    corrected = tab.areas(2)
    assert corrected[0] == second

    address = page.url
    page.goto("about:blank")
    server.kill()
    server.start()
    page.goto(f"{server.url}/leaves")
    page.get_by_role("button", name="photos-").click()
    expect(page.get_by_text("corrected", exact=True)).to_be_visible()
    rows = [row for row in tab.table() if row["photo"] == MARKUP.format(2)]
    assert [float(row["area_cm2"]) for row in rows] == pytest.approx(corrected, abs=0.006)

    page.get_by_role("tab", name="Growth").click()
    tab.press("Plot growth")
    expect(page.frame_locator("iframe").locator("img").first).to_be_visible()
    expect(page.frame_locator("iframe").locator("body")).not_to_contain_text("--")

    page.goto(address)
    assert tab.areas(2) == corrected
    tab.press("Undo")
    assert tab.areas(3)[0] == first


def test_one_ruler_scales_a_folder_of_many_sheets(server, page):
    for number in range(PER_SHEET + 1):
        photo(server.folder / f"many/{number}.png", 0.5)
    tab = LeafTab(page)
    page.goto(f"{server.url}/leaves?folder=many")
    expect(tab.cards).to_have_count(PER_SHEET)
    tab.press("2")
    expect(tab.cards).to_have_count(1)
    expect(tab.cards).to_contain_text(f"{PER_SHEET}.png")
    tab.cards.click()
    tab.tool("Scale")
    tab.drag((50, 250), (350, 250))
    page.get_by_label("Distance").fill("300")
    tab.press("mm")
    page.get_by_role("checkbox", name="Use for all photos").click()
    tab.press("Set scale")
    expect(tab.cards.first).to_contain_text("cm²")
    assert [float(row["area_cm2"]) / int(row["area_px"]) for row in tab.table()] == pytest.approx(
        [0.01] * 2 * (PER_SHEET + 1), rel=0.01
    )
    page.reload()  # A download ends with a look at the folder, which must not find the late photo.
    photo(server.folder / "many/late.png", 0.5)
    tab.press("Download CSV")
    tab.sees("not measured yet")
    expect(page.get_by_role("button", name="Measure 1 photo")).to_be_visible()


def test_a_second_tab_cannot_edit_what_it_has_not_seen_nor_leave_the_folder(server, page, tmp_path):
    photo(server.folder / "two-tabs/a.png")
    page.goto(f"{server.url}/leaves?folder=two-tabs")
    one, other = LeafTab(page), LeafTab(page.context.new_page())
    one.cards.click()
    expect(one.rows).to_have_count(2)
    other.page.goto(page.url)
    for tab in (one, other):
        tab.rows.first.click()
        tab.press("Delete")
        assert tab.areas(1) == pytest.approx([7854], rel=0.02)
    other.sees("changed elsewhere")

    outside = os.path.relpath(photo(tmp_path / "outside.png"), server.folder)
    assert page.request.get(f"{server.url}/leaves/picture", params={"name": outside}).status == 403
    page.goto(f"{server.url}/leaves?folder=..")
    one.sees("lies outside the folder")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """Stand in for transformers, offline. Gives the folder in which SAM's weights would be."""
    (tmp_path / "stand-ins").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fake_transformers.py", tmp_path / "stand-ins/transformers.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "stand-ins"), prepend=os.pathsep)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "hub" / f"models--{sam.REPOSITORY.replace('/', '--')}" / "snapshots" / sam.REVISION


def test_leaves_are_clicked_trained_on_and_the_model_applied(hub_cache, start, page):
    server, tab = start(), LeafTab(page)
    for name, size in (("a", 1.0), ("b", 0.8)):
        photo(server.folder / f"plants/{name}.png", size)
    page.goto(f"{server.url}/leaves")
    tab.press("Open a folder")
    page.get_by_text("plants", exact=True).click()
    tab.sees("a.png")
    tab.press("Use this folder")
    expect(tab.cards).to_have_count(2)
    tab.press("Train")
    tab.sees("No photo is checked yet")

    page.get_by_role("link", name="a.png").click()
    for left in (1, 0):
        tab.rows.first.click()
        tab.press("Delete")
        tab.areas(left)
    tab.press("Add")
    tab.sees("only if you press Download")
    tab.press("Download")
    tab.sees("cannot be downloaded")
    hub_cache.mkdir(parents=True)
    for name in sam.FILES:
        (hub_cache / name).touch()
    tab.press("Download")
    expect(page.locator(".q-dialog")).to_have_count(0)
    expect(page.get_by_role("button", name="Add", pressed=True, exact=True)).to_be_visible()
    tab.click((90, 100), (300, 80))
    clicked = tab.areas(2)
    assert clicked == pytest.approx([np.pi * 72 * 50, np.pi * 50 * 50], rel=0.01)
    assert (hub_cache / "embeddings.log").read_text().count("\n") == 1
    page.get_by_role("checkbox", name="Checked").click()
    expect(page.get_by_role("checkbox", name="Checked")).to_be_checked()
    tab.settle()
    saved = server.folder / "agriseg-results/leaf-labels/plants/a.json"
    page.get_by_role("link", name="All photos").click()
    tab.sees("1 photo checked")
    assert [shape["label"] for shape in json.loads(saved.read_bytes())["shapes"]] == ["leaf"] * 2

    tab.choose("For", "15 min")  # It must still be running when it is stopped.
    tab.press("Train")
    expect(page.locator(".score")).to_be_visible()
    tab.press("Stop and keep")
    tab.press("Apply leaf-1 to the photos")
    expect(page.get_by_label("Model", exact=True)).to_have_value("leaf-1")
    expect(page.get_by_role("button", name="Measure again")).to_be_visible()
    rows = tab.table()
    assert [float(row["area_px"]) for row in rows if row["photo"] == "a.png"] == clicked
    assert {row["lesion_share"] for row in rows} == {""}, "the taught model has no class for lesions"

"""Time the app in Chromium.

    python benchmarks/app.py FOLDER [--data DATA] [--only jobs|show|walk]

jobs: map, prescribe, measure and growth, from the click to the result on the page, beside the same command.
show: a gigapixel mosaic and its tiles, with and without overviews.
walk: a new user's way to a prescription. It needs DATA. Its outlines are circles inside the published truth,
drawn with the mouse. It takes no time to think, and scores nothing.

FOLDER keeps the inputs between runs, as in speed.py.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import cv2
import numpy as np
import rasterio
from inputs import Inputs
from playwright.sync_api import expect, sync_playwright
from rasterio.enums import Resampling

from agriseg.app.leaf.album_page import MOST_UNASKED
from agriseg.jobs.outputs import whole

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from app_field import FieldPage
from app_server import Server, launch

CLASSES = ("soil", "crop", "weed")
OUTLINES_PER_CLASS = 8
TILES = 200
PATIENCE_MS = 900_000
PAUSE_MS = 2000
"""A user's look at the page before a click, in which the app starts its spare worker."""


@contextmanager
def timed(what):
    started = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - started:.1f} s", flush=True)


@contextmanager
def app_on(folder):
    """A new server, and a browser with nothing in its cache."""
    server = Server(folder)
    try:
        with sync_playwright() as playwright:
            page = launch(playwright).new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            yield FieldPage(page, server), server
    finally:
        server.kill()


def command_s(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "agriseg", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def click_s(page, click, result):
    """Until the text `result` is on the page. Playwright's own waits look only every half second."""
    page.wait_for_timeout(PAUSE_MS)
    started = time.perf_counter()
    click()
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=result, polling=20)
    return time.perf_counter() - started


def field_jobs(field, mosaic, output):
    """Each job's name, its time as a command, and its time in the app."""
    field.open(mosaic.name)
    in_app = click_s(field.page, lambda: field.press("Map the field"), "Mapped with")
    field.page.wait_for_timeout(PAUSE_MS)
    yield "map", command_s("map", mosaic, "-o", output), in_app
    in_app = click_s(field.page, lambda: field.step("Spray"), "Download the prescription")
    field.page.wait_for_timeout(PAUSE_MS)
    yield "prescribe", command_s("prescribe", output / mosaic.stem, "--rate", 200, "-o", output), in_app


def leaf_jobs(field, server, photos, output):
    """As `field_jobs`. A few photos are measured as their folder is opened, and many at a button's press."""
    count = len(list(photos.iterdir()))
    field.page.goto(f"{server.url}/leaves")
    click = partial(field.page.goto, f"{server.url}/leaves?{urlencode({'folder': photos.name})}")
    if count > MOST_UNASKED:
        click()
        click = partial(field.press, f"Measure {count} photos")
    in_app = click_s(field.page, click, "Measure again")
    field.page.wait_for_timeout(PAUSE_MS)
    yield "measure", command_s("measure", photos, "-o", output), in_app
    if count > 1:
        field.page.get_by_role("tab", name="Growth").click()
        field.page.get_by_label("Pattern").fill("{day}")
        field.page.get_by_label("Plant", exact=True).fill("one")
        in_app = click_s(field.page, lambda: field.press("Plot growth"), "Plant series")
        options = "--pattern", "{day}", "--plant", "one", "-o", output / "growth"
        yield "growth", command_s("growth", output / "leaves.csv", *options), in_app


def jobs(mosaics, albums):
    print("| Job | Input | Command | App |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, app_on(folder) as (field, server):
        for mosaic in mosaics:
            copy = shutil.copyfile(mosaic, Path(folder, mosaic.name))
            for job, as_command, in_app in field_jobs(field, copy, Path(folder, f"{copy.stem}-out")):
                print(f"| {job} | {mosaic.name} | {as_command:.2f} s | {in_app:.2f} s |", flush=True)
        for photos in albums:
            copy = shutil.copytree(photos, Path(folder, photos.name))
            for job, as_command, in_app in leaf_jobs(field, server, copy, Path(folder, f"{copy.name}-out")):
                print(f"| {job} | {photos.name} | {as_command:.2f} s | {in_app:.2f} s |", flush=True)


def with_overviews(mosaic):
    if not (path := mosaic.with_stem(f"{mosaic.stem}-overviews")).exists():
        with whole(path) as draft, rasterio.open(shutil.copyfile(mosaic, draft), "r+") as file:
            levels = range(1, (max(file.shape) // 128).bit_length())
            file.build_overviews([2**level for level in levels], Resampling.average)
    return path


def tile_times_ms(server, name, view, shape):
    """One at a time, at random zooms and places. Tiles that are cached in the browser would cost nothing."""
    random = np.random.default_rng(0)
    for level in random.integers(0, (max(shape) // 256).bit_length(), TILES):
        row, col = random.integers(shape) // (256 << level)
        started = time.perf_counter()
        query = urlencode({"mosaic": name, "view": view})
        with urlopen(f"{server.url}/field/tiles/{-level}/{col}/{row}?{query}") as response:
            assert response.read()
        yield 1000 * (time.perf_counter() - started)


def show(mosaic):
    with rasterio.open(mosaic) as file:
        shape = file.shape
    with tempfile.TemporaryDirectory(dir=mosaic.parent) as folder, app_on(folder) as (field, server):
        os.link(mosaic, Path(folder, mosaic.name))
        with timed(f"{mosaic.name}, from its address to the last tile"):
            field.open(mosaic.name)
        view = field.page.locator(".views button").first.text_content()
        times = sorted(tile_times_ms(server, mosaic.name, view, shape))
        print(
            f"  tiles: median {statistics.median(times):.0f} ms, 95% under {times[TILES * 95 // 100]:.0f} ms"
        )


def circles(truth, class_id):
    room = cv2.distanceTransform((truth == class_id).view(np.uint8), cv2.DIST_L2, 3)
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    for spot in np.random.default_rng(0).choice(np.flatnonzero(room > 4), OUTLINES_PER_CLASS):
        row, col = divmod(int(spot), truth.shape[1])
        radius = min(room[row, col], 30)
        yield (col, row), np.column_stack([col + radius * np.cos(turn), row + radius * np.sin(turn)]).tolist()


def walk(mosaic, mask, duration="2 min"):
    with rasterio.open(mask) as file:
        truth = file.read(1)
    examples = {name: list(circles(truth, number)) for number, name in enumerate(CLASSES)}
    with tempfile.TemporaryDirectory() as folder, app_on(folder) as (field, server), timed("The whole walk"):
        shutil.copyfile(mosaic, Path(folder, mosaic.name))
        with timed("  open"):
            field.page.goto(f"{server.url}/field")
            field.press("Open a mosaic")
            field.page.get_by_text(mosaic.name).click()
            field.wait_for_tiles()
        with timed("  map"):
            field.press("Map the field")
            field.sees("Mapped with weeds")
        with timed(f"  draw {OUTLINES_PER_CLASS * len(CLASSES)} outlines"):
            field.step("Teach")
            draw(field, examples)
        with timed("  train"):
            field.choose("For", duration)
            field.press("Train")
            field.sees("Apply my-model-1")
        with timed("  apply"):
            field.press("Apply my-model-1")
            field.sees("The map is by my-model-1")
        with timed("  prescribe and download"):
            field.step("Spray")
            assert field.download("Download the prescription").stat().st_size


def draw(field, examples):
    for name, outlines in examples.items():
        field.take_pen(name)
        for count, (centre, ring) in enumerate(outlines, start=1):
            field.look_at(*centre, zoom=2)
            field.wait_for_tiles()
            field.drag(ring)
            field.has_outlines(name, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["jobs", "show", "walk"])
    arguments = parser.parse_args()
    inputs = Inputs(arguments.folder, arguments.data)
    if arguments.only in (None, "jobs"):
        jobs([inputs.small_field, inputs.large_field], [inputs.photos(count, 512, 512) for count in (1, 100)])
    if arguments.only in (None, "show"):
        plain = inputs.repeated_field(32400, 31000, tiled=True)
        show(with_overviews(plain))
        show(plain)
    if arguments.only in (None, "walk") and arguments.data:
        test = arguments.data / "weedmap/test"
        walk(test / "images/field_001.tif", test / "masks/field_001.tif")


if __name__ == "__main__":
    main()

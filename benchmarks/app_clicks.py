"""Time click-to-outline in Chromium with the real SAM 2.1, from the mouse's release to the new outline.

    python benchmarks/app_clicks.py [--megapixels 12] [--clicks 12]

The photo is a generated rosette, enlarged. SAM's weights are downloaded if they are not there yet.
"""

import argparse
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from agriseg.app.leaf import sam
from agriseg.simulation.leaf_scenes import leaf_scene

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from app_leaves import LeafTab
from app_server import PATIENCE_MS, Server, launch

HEIGHT, WIDTH = 600, 800
STOPWATCH = """canvas => {
    window.waits = [];
    let released;
    canvas.addEventListener("pointerup", () => (released = performance.now()), true);
    const stop = () => waits.push((performance.now() - released) / 1000);
    new MutationObserver(() => canvas.matches(".busy") || requestAnimationFrame(stop))
        .observe(canvas, { attributeFilter: ["class"] });
}"""


def write_photo(path, megapixels):
    """Gives the middle of each leaf, the largest first."""
    scene = leaf_scene(np.random.default_rng(3), HEIGHT, WIDTH, "rosette")
    zoom = (megapixels * 1e6 / (HEIGHT * WIDTH)) ** 0.5
    Image.fromarray(cv2.resize(scene.rgb, None, fx=zoom, fy=zoom)).save(path, quality=92)
    sizes = np.bincount(scene.instances.ravel())
    leaves = (scene.instances == leaf for leaf in np.argsort(-sizes) if leaf and sizes[leaf] > 300)
    depths = (cv2.distanceTransform(leaf.view(np.uint8), cv2.DIST_L2, 3) for leaf in leaves)
    return [[zoom * value for value in cv2.minMaxLoc(depth)[3]] for depth in depths]


def time_clicks(tab, points):
    started = time.perf_counter()
    tab.tool("Add")
    print(f"Ready for the first click, with loading SAM: {time.perf_counter() - started:.1f} s")
    tab.page.locator(".canvas").evaluate(STOPWATCH)
    for done, point in enumerate(points, start=1):
        tab.click(point)
        tab.page.wait_for_function(f"waits.length >= {done}")
    first, *later = tab.page.evaluate("waits")
    print(f"First click: {first:.2f} s")
    print(f"{len(later)} later clicks: median {statistics.median(later):.2f} s, worst {max(later):.2f} s")
    print(f"Clicks that found no leaf: {tab.page.get_by_text('No leaf was found').count()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, default=12)
    parser.add_argument("--clicks", type=int, default=12)
    arguments = parser.parse_args()
    if not sam.weights_folder():
        sam.download()
    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        middles = write_photo(Path(folder, "rosette.jpg"), arguments.megapixels)
        server = Server(folder)
        try:
            tab = LeafTab(launch(playwright).new_page(viewport={"width": 1280, "height": 800}))
            tab.page.set_default_timeout(PATIENCE_MS)
            tab.page.goto(f"{server.url}/leaves?folder=.")
            tab.cards.click()
            time_clicks(tab, islice(cycle(middles), arguments.clicks))
        finally:
            server.kill()


if __name__ == "__main__":
    main()

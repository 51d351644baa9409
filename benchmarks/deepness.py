"""Score the exported weed model, fed as Deepness feeds it, beside `agriseg map` on the demo's field.

python benchmarks/deepness.py
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import agriseg
from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import NODATA
from agriseg.simulation.field import BANDS
from agriseg.simulation.field_demo import write_demo_field


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


def as_deepness(path, values):
    """Overlapping tiles, padded with zeros and divided by 255. Each gives the classes of its middle."""
    import onnxruntime  # Only after agriseg has turned its telemetry off.

    session = onnxruntime.InferenceSession(path)
    about = session.get_modelmeta().custom_metadata_map
    side, overlap = (json.loads(about[key]) for key in ("tile_size", "tiles_overlap"))
    margin, (_, height, width) = side * overlap // 200, values.shape
    padded = np.pad(values, ((0, 0), (0, side), (0, side))) / np.float32(255)
    classes = np.zeros(padded.shape[1:], np.uint8)
    for top in range(0, height - margin, side - 2 * margin):
        for left in range(0, width - margin, side - 2 * margin):
            tile = padded[None, :, top : top + side, left : left + side]
            best = session.run(None, {"tile": tile})[0][0].argmax(0)
            down, across = margin * (top > 0), margin * (left > 0)
            classes[top + down : top + side, left + across : left + side] = best[down:, across:]
    return classes[:height, :width]


def iou(one, other):
    return f"{(one & other).sum() / (one | other).sum():.3f}"


def main(folder):
    field = write_demo_field(folder)
    truth = read(field.truth)[0]
    imaged = truth != NODATA
    print("| IoU | Plant | Crop | Weed |\n|---|---|---|---|")
    for bands in (RGB, (*RGB, "nir")):
        exported = agriseg.export_model("weeds", folder / "weeds.onnx", bands=bands)
        theirs = as_deepness(exported.path, read(field.mosaic)[[BANDS.index(band) for band in bands]])
        output = folder / str(len(bands))
        agriseg.map_field(field.mosaic, output, bands=[band if band in bands else "-" for band in BANDS])
        ours = read(output / field.mosaic.stem / "classes.tif")[0]
        pairs = {"map against truth": (ours, truth), "export against truth": (theirs, truth)}
        for name, pair in {**pairs, "export against map": (theirs, ours)}.items():
            one, other = (classes[imaged] for classes in pair)
            scores = [iou(one > 0, other > 0), iou(one == 1, other == 1), iou(one == 2, other == 2)]
            print(f"| {', '.join(bands)}: {name} | {' | '.join(scores)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""Fine-tune `weeds` on a few outlines of one WeedMap training mosaic, and score on the test mosaic.

    python benchmarks/few_polygons.py DATA FOLDER

Each class gets 20 polygons of at most 1 m²: its part of a random 1 m square of the published truth.
"""

import json
import sys
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import shapes

import agriseg

CLASSES = ("soil", "crop", "weed")
POLYGONS_PER_CLASS = 20
SQUARE_PX = 100
MOSAIC = "field_002.tif"


def outlines(truth, transform):
    """The largest piece of the class in each square."""
    random = np.random.default_rng(0)
    for index, name in enumerate(CLASSES):
        for spot in random.choice(np.flatnonzero(truth == index), POLYGONS_PER_CLASS):
            row, col = (max(0, int(at) - SQUARE_PX // 2) for at in np.unravel_index(spot, truth.shape))
            inside = truth[row : row + SQUARE_PX, col : col + SQUARE_PX] == index
            pieces = shapes(
                inside.view(np.uint8), inside, transform=transform @ rasterio.Affine.translation(col, row)
            )
            largest = max(
                (piece for piece, _ in pieces), key=lambda piece: shapely.geometry.shape(piece).area
            )
            yield {"type": "Feature", "properties": {"class": name}, "geometry": largest}


def main(data, folder):
    with rasterio.open(data / "weedmap/train/masks" / MOSAIC) as file:
        features = list(outlines(file.read(1), file.transform))
        crs = {"type": "name", "properties": {"name": file.crs.to_string()}}
    labels = folder / "outlines.geojson"
    labels.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    mosaic = data / "weedmap/train/images" / MOSAIC
    trained = agriseg.train(mosaic, folder / "few.agriseg", labels=labels, start_from="weeds", minutes=2)
    result = agriseg.evaluate(trained.model, data / "weedmap/test", classes=CLASSES)
    print(f"test mIoU {100 * result.miou:.1f}", result.iou)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

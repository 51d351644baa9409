"""Inputs for whole batches, and a way to compare everything that two runs wrote."""

import json

import numpy as np
import pyogrio.raw
import shapely
from fakes import colour_model
from leaf_drawings import ellipse, paint, paper
from mosaics import ONE_CM, UTM, write_mosaic
from PIL import Image

from agriseg.models.card import Scaling

BANDS = ("red", "green", "nir")
COLOURS = {"soil": (120, 110, 100), "crop": (40, 130, 230), "weed": (70, 200, 170)}


def field_model(path, colours=COLOURS):
    """It sees at 2 cm, so windows of a 1 cm mosaic differ at their borders, and blending matters."""
    return colour_model(path, colours, BANDS, gates=True, scaling=Scaling(kind="scene"), gsd_m=0.02)


def field(path, height=90, width=120, seed=0, **options):
    """Patches of plants on grainy soil, with a corner outside the flight."""
    random = np.random.default_rng(seed)
    cells = random.choice(3, (height // 23 + 1, width // 23 + 1), p=(0.7, 0.2, 0.1))
    classes = cells.repeat(23, 0).repeat(23, 1)[:height, :width]
    values = np.uint8(list(COLOURS.values()))[classes] + random.integers(
        20, size=(height, width, 3), dtype="u1"
    )
    values[: height // 2, : width // 3] = 0
    return write_mosaic(path, np.moveaxis(values, 2, 0), names=BANDS, nodata=0, **options)


def plots(path, *boxes):
    """Rectangles given in pixels, with attributes that a CSV must escape or must not."""
    features = [
        {
            "type": "Feature",
            "properties": {"name": f"-{number}", "slope": -1e-5, "date": "=1+1"},
            "geometry": shapely.box(*ONE_CM @ box[:2], *ONE_CM @ box[2:]).__geo_interface__,
        }
        for number, box in enumerate(boxes)
    ]
    crs = {"type": "name", "properties": {"name": UTM}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}), "utf-8")
    return path


def photos(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        leaf = paint(paper(120, 160), ellipse((80, 60), (40 + 2 * number, 25)))
        Image.fromarray(leaf).save(folder / f"{number}.png")
    return folder


def written(folder):
    """Every file's bytes, but for the times that a GeoPackage and the photos' ledger hold."""
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != ".fingerprints.jsonl"]
    return {
        file.relative_to(folder).as_posix(): _rows(file) if file.suffix == ".gpkg" else file.read_bytes()
        for file in files
    }


def _rows(path):
    _, _, geometries, columns = pyogrio.raw.read(path)
    return list(zip(geometries, *columns, strict=True))

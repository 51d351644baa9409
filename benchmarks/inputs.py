"""Inputs to time. Each is made once, in a folder that can be kept between runs."""

import json
import re
import shutil
from functools import cached_property

import cv2
import numpy as np
import rasterio
import shapely
from layouts import LAYOUTS, Layout, write_layout
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window

from agriseg.jobs.outputs import whole
from agriseg.simulation.field_demo import write_demo_field
from agriseg.simulation.leaf_scenes import leaf_scene

SCENE_KINDS = ("sheet", "rosette", "field", "canopy")
DISTINCT_SCENES = 20


class Inputs:
    """With the real `data`, mosaics come from WeedMap. Otherwise everything is generated."""

    def __init__(self, folder, data):
        self.folder, self.data = folder, data

    def _made(self, name, make):
        if not (path := self.folder / name).exists():
            with whole(path) as draft:
                make(draft)
        return path

    @cached_property
    def small_field(self):
        return self._made("small-field", write_demo_field) / "field.tif"

    @cached_property
    def large_field(self):
        if self.data:
            return self.data / "weedmap/train/images/field_002.tif"
        return self._made(
            "large-field.tif", lambda path: _repeat(self.small_field, path, 5600, 8000, tiled=True)
        )

    def repeated_field(self, height, width, *, tiled):
        name = f"field-{height}x{width}-{'tiled' if tiled else 'striped'}.tif"
        return self._made(name, lambda path: _repeat(self.large_field, path, height, width, tiled=tiled))

    def full_field(self, side, shrink=1):
        """No empty ground: the large field's middle repeated, in pixels `shrink` times as wide."""
        middle = self._made(f"middle-{shrink}.tif", lambda path: _middle(self.large_field, path, shrink))
        return self._made(
            f"full-{side}-{shrink}.tif", lambda path: _repeat(middle, path, side, side, tiled=True)
        )

    def in_layout(self, name, height=3900, width=4400):
        """A mosaic in one of the LAYOUTS. It has a folder of its own, for the files that go beside it."""
        layout = LAYOUTS[name]
        file = "field" + {"GTiff": ".tif", "PNG": ".png", "JP2OpenJPEG": ".jp2"}[layout.driver]

        def write(folder):
            folder.mkdir()
            write_layout(self.small_field, folder / file, layout, height, width)

        return self._made("-".join(re.findall(r"\w+", f"{name} {height}x{width}")), write) / file

    def tiles(self, count, side=512):
        def write(folder):
            folder.mkdir()
            for index in range(count):
                corner = 200 + index % 20 * 23, 200 + index // 20 * 23
                write_layout(self.small_field, folder / f"{index}.tif", Layout(), side, side, corner)

        return self._made(f"tiles-{count}-{side}", write)

    def zones(self, mosaic, rows, cols):
        return self._made(
            f"{mosaic.stem}-{rows * cols}.geojson", lambda path: _plots(mosaic, path, rows, cols)
        )

    def photos(self, count, height, width, ending=".jpg"):
        name = f"photos-{count}-{height}x{width}{ending.replace('.', '-')}"
        return self._made(name, lambda path: _photos(path, count, height, width, ending))

    def labelled(self, count):
        return self._made(f"labelled-{count}", lambda path: _labelled(path, count))

    def leaf_table(self, plants):
        return self._made(f"leaves-{plants}.csv", lambda path: _leaf_table(path, plants))


def _repeat(source, path, height, width, *, tiled):
    with rasterio.open(source) as original:
        mask = original.dataset_mask()
        values, names, crs, transform = (
            original.read() * (mask > 0),
            original.descriptions,
            original.crs,
            original.transform,
        )
    options = {
        "tiled": tiled,
        "compress": "zstd",
        "zstd_level": 1,
        "photometric": "minisblack",
        "bigtiff": "yes",
    }
    copies = -(-width // mask.shape[1])
    with (
        rasterio.Env(GDAL_CACHEMAX=2**27),
        rasterio.open(
            path, "w", "GTiff", width, height, len(values), crs, transform, values.dtype, **options
        ) as file,
    ):
        file.descriptions = names
        for top in range(0, height, 256):
            rows = np.arange(top, min(top + 256, height)) % len(mask)
            window = Window(0, top, width, len(rows))
            file.write(np.tile(values[:, rows], copies)[..., :width], window=window)
            file.write_mask(np.tile(mask[rows], copies)[:, :width], window=window)


def _middle(source, path, shrink):
    with rasterio.open(source) as file:
        room = cv2.distanceTransform(np.pad(file.dataset_mask(), 1), cv2.DIST_C, 3)
        row, col = np.unravel_index(room.argmax(), room.shape)
        reach = int(room.max()) - 1
        side, window = 2 * reach // shrink, Window(col - reach, row - reach, 2 * reach, 2 * reach)
        values = file.read(window=window, out_shape=(side, side), resampling=Resampling.average)
        names, crs, transform = file.descriptions, file.crs, file.transform @ rasterio.Affine.scale(shrink)
    layout = side, side, len(values), crs, transform, values.dtype
    with rasterio.open(path, "w", "GTiff", *layout, photometric="minisblack") as file:
        file.write(values)
        file.descriptions = names


def _plots(mosaic, path, rows, cols):
    with rasterio.open(mosaic) as file:
        to_ground, crs = (
            file.transform @ rasterio.Affine.scale(file.width / cols, file.height / rows),
            file.crs,
        )
    features = [
        {
            "type": "Feature",
            "properties": {"plot": f"{row}-{col}"},
            "geometry": shapely.box(
                *to_ground @ (col, row), *to_ground @ (col + 0.9, row + 0.9)
            ).__geo_interface__,
        }
        for row, col in np.ndindex(rows, cols)
    ]
    named = {"type": "name", "properties": {"name": crs.to_string()}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": named, "features": features}))


def _scene(index, height, width):
    return leaf_scene(np.random.default_rng([9, index]), height, width, SCENE_KINDS[index % len(SCENE_KINDS)])


def _photos(folder, count, height, width, ending):
    folder.mkdir()
    shrink = -(-max(height, width) // 1000)
    for index in range(count):
        if index >= DISTINCT_SCENES:
            shutil.copy(folder / f"{index % DISTINCT_SCENES}{ending}", folder / f"{index}{ending}")
            continue
        rgb = cv2.resize(_scene(index, height // shrink, width // shrink).rgb, (width, height))
        grain = np.random.default_rng(index).integers(7, size=(height, width, 1), dtype=np.uint8)
        Image.fromarray(np.minimum(rgb, 249) + grain).save(folder / f"{index}{ending}", quality=92)


def _labelled(folder, count):
    for index in range(count):
        scene = _scene(index, 256, 256)
        for kind, picture in {"images": scene.rgb, "masks": scene.classes}.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(folder / kind / f"{index}.png")


def _leaf_table(path, plants):
    random = np.random.default_rng(0)
    rows = [
        f"{'AB'[plant % 2]}_p{plant}_day{day}.jpg,{leaf},"
        f"{random.normal(20, 0.4) / (1 + np.exp(leaf + 3 - day / 2)):.4f}"
        for plant in range(plants)
        for day in range(20)
        for leaf in range(1, 5)
    ]
    path.write_text("\n".join(["photo,leaf,area_cm2", *rows]))

"""CPU time of `inspect` on each label format, at a usual size and at about ten times that.

python benchmarks/label_formats.py
"""

import json
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import rasterio
import shapely

import agriseg

CLASSES = [f"class{number}" for number in range(8)]
TILE_PX, POLYGONS_PER_TILE, MOSAIC_PX_PER_POLYGON = 256, 25, 7200
CRS, TRANSFORM = "EPSG:32632", rasterio.Affine(0.02, 0, 500_000, 0, -0.02, 5_000_000)
random = np.random.default_rng(0)


def polygons(count, side):
    """Ragged rings (count, 24, 2), about 20 px across."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    spokes = random.uniform(7, 12, (count, 24, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return (random.uniform(12, side - 12, (count, 1, 2)) + spokes).round(2)


def write_tiles(folder, count):
    (folder / "images").mkdir()
    for number in range(count):
        picture = cv2.resize(random.integers(0, 255, (32, 32, 3), np.uint8), (TILE_PX, TILE_PX))
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), picture)
    return {f"{number}.jpg": polygons(POLYGONS_PER_TILE, TILE_PX) for number in range(count)}


def write_raster(path, values):
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, CRS, TRANSFORM, "uint8") as file:
        file.write(values)
    return path


def write_coco(path, rings_by_image):
    annotations = [
        {"image_id": name, "category_id": number % len(CLASSES), "segmentation": [ring.ravel().tolist()]}
        for name, rings in rings_by_image.items()
        for number, ring in enumerate(rings)
    ]
    images = [{"id": name, "file_name": name} for name in rings_by_image]
    categories = [{"id": id_, "name": name} for id_, name in enumerate(CLASSES)]
    path.write_text(json.dumps({"images": images, "categories": categories, "annotations": annotations}))
    return path


def write_labelme(folder, rings_by_image):
    folder.mkdir()
    for name, rings in rings_by_image.items():
        shapes = [
            {"label": CLASSES[n % len(CLASSES)], "points": ring.tolist()} for n, ring in enumerate(rings)
        ]
        (folder / name).with_suffix(".json").write_text(json.dumps({"shapes": shapes}))
    return folder


def write_geopackage(path, rings):
    shapes = shapely.to_wkb(shapely.polygons(np.stack(TRANSFORM @ (rings[..., 0], rings[..., 1]), axis=-1)))
    names = np.resize(np.array(CLASSES, object), len(rings))
    pyogrio.raw.write(path, shapes, [names], ["class"], geometry_type="Polygon", crs=CRS)
    return path


def cases(folder, scale):
    """Each case's name, images and labels."""
    tiles = write_tiles(folder, 200 * scale)
    yield f"COCO, {len(tiles):,} tiles", folder / "images", write_coco(folder / "tiles.json", tiles)
    yield f"LabelMe, {len(tiles):,} tiles", folder / "images", write_labelme(folder / "labelme", tiles)
    count = 2000 * scale
    side = int((count * MOSAIC_PX_PER_POLYGON) ** 0.5)
    mosaic = write_raster(folder / "field.tif", np.full((3, side, side), 100, np.uint8))
    rings = polygons(count, side)
    yield f"COCO, {count:,} polygons", mosaic, write_coco(folder / "field.json", {mosaic.name: rings})
    yield f"GeoPackage, {count:,} polygons", mosaic, write_geopackage(folder / "field.gpkg", rings)
    patches = random.integers(0, 9, (side // 40, side // 40), np.uint8)
    mask = cv2.resize(patches, (side, side), interpolation=cv2.INTER_NEAREST)
    yield f"GeoTIFF mask, {side**2 / 1e6:.0f} MP", mosaic, write_raster(folder / "mask.tif", mask[None])


if __name__ == "__main__":
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            for name, images, labels in cases(Path(scratch), scale):
                start = time.process_time()
                assert not agriseg.inspect(images, labels=labels).problems
                print(f"{name}: {time.process_time() - start:.1f} s of CPU")

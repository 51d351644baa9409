"""Everything that agriseg parses: a good example of each kind of input, and a real use of it."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from fakes import colour_model
from label_scenes import FORMATS, cvat_file, labelme_file, picture, save, whole_labels, write
from mosaics import noise, write_mosaic
from PIL import Image

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.imagery.bands import band_names, described_bands
from agriseg.imagery.units import parse_length_m
from agriseg.leaf.folder import RECORD
from agriseg.leaf.ledger import LEDGER
from agriseg.leaf.references import scale_finder
from agriseg.studies.spec import read_study

PLOT = shapely.box(9.000001, 50.551929, 9.000006, 50.551932)
"""It lies on `write_mosaic`'s rasters."""
RING = " ".join(f"{x},{y},0" for x, y in PLOT.exterior.coords)
KML = (
    '<?xml version="1.0" encoding="UTF-8"?><kml><Placemark><name>a</name>'
    '<Data name="class"><value>weed</value></Data>'
    f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{RING}</coordinates></LinearRing>"
    "</outerBoundaryIs></Polygon></Placemark></kml>"
)
GEOJSON = {
    "type": "FeatureCollection",
    "crs": {"type": "name", "properties": {"name": "EPSG:4326"}},
    "features": [
        {"type": "Feature", "id": 1, "properties": {"class": "weed"}, "geometry": PLOT.__geo_interface__}
    ],
}
CVAT = '<?xml version="1.0" encoding="utf-8"?>' + cvat_file(
    [
        '<box label="crop" xtl="3" ytl="4" xbr="20" ybr="30" rotation="20" z_order="1" group_id="2"/>',
        '<ellipse label="weed" cx="40" cy="20" rx="9" ry="5"/>',
    ]
)
LABELME = labelme_file() | {
    "shapes": [
        {"label": "crop", "points": [[3, 4], [20, 30]], "shape_type": kind, "group_id": 1}
        for kind in ("circle", "rectangle")
    ]
}
LEAVES = "photo,leaf,area_cm2,area_px,centre_x_px,centre_y_px,flags\n" + "".join(
    f"pot{pot}_day{day}.jpg,1,{area + pot},{area}00,50.5,60,\n"
    for pot in (1, 2)
    for day, area in enumerate([1, 4, 10, 16, 19])
)
DATED = "plant;treatment;date;time;leaf;area_cm2\n" + "".join(
    f"{plant};{treatment};{day}.04.2025;08:30;1;{day},{plant}\n"
    for plant, treatment in enumerate(["dry", "dry", "wet", "wet"])
    for day in (20, 24)
)
STUDY = """
data = "."
classes = ["soil", "weed"]
gsd = "2cm"
steps = 400
seeds = [0, 1]
split = "8:1:1"
recipe = { crop_px = 64, learning_rate = 1e-3 }
networks = ["unet", { name = "b", arch = "agrifusion-lite", augment = false }]
"""


@dataclass(frozen=True)
class Parser:
    """`make` fills a folder with good files, among them `file`. `use` takes that folder."""

    file: str
    make: Callable[[Path], object]
    use: Callable[[Path], object]


def read_labels(folder, **options):
    for instances in (False, True):
        for sample in open_dataset(folder, instances=instances, **options).every_sample:
            whole_labels(sample)


def labels(file, files):
    return Parser(file, partial(write, files=files), read_labels)


def field(folder, **options):
    colour_model(folder / "m.agriseg", {"soil": (0, 0, 0), "weed": (255, 255, 255)}, gates=True, gsd_m=0.01)
    write_mosaic(folder / "field.tif", noise(3), ["Red", "Green", "470 nm"], mask=noise(1)[0] > 30, **options)
    save(folder / "photo.png", picture())
    with zipfile.ZipFile(folder / "m.agriseg") as model:
        model.extractall(folder)


def map_it(folder, **options):
    agriseg.map_field(folder / "field.tif", folder / "out", model=folder / "m.agriseg", **options)


def use_model(folder):
    agriseg.inspect(folder / "m.agriseg")
    with suppress(agriseg.InputError):
        map_it(folder)
    agriseg.measure_leaves(folder / "photo.png", folder / "leaves", model=folder / "m.agriseg", dpi=100)


def zipped(folder, name, members):
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(zipfile.ZipInfo(member), (folder / member).read_bytes(), zipfile.ZIP_DEFLATED)


def use_members(folder):
    zipped(folder, "m.agriseg", ["card.json", "network.onnx"])
    use_model(folder)


def polygons(file, named=None):
    def make(folder):
        field(folder)
        write(folder, {"plots.geojson": GEOJSON, "plots.kml": KML})
        zipped(folder, "plots.kmz", ["plots.kml"])
        for name in ("plots.shp", "plots.gpkg"):
            shapes, names = shapely.to_wkb([PLOT]), np.array(["weed"], object)
            pyogrio.raw.write(
                folder / name, shapes, [names], ["class"], crs="EPSG:4326", geometry_type="Polygon"
            )

    def use(folder):
        map_it(folder, zones=folder / (named or file))
        read_labels(folder / "field.tif", labels=folder / (named or file))

    return Parser(file, make, use)


def photo(folder):
    field(folder)
    exif = Image.Exif()
    exif[0x0112], exif[0x0132] = 6, "2025:04:30 08:00:00"
    exif.get_ifd(0x8769)[0x9003] = "2025:04:30 08:00:00"
    save(folder / "photo.jpg", picture(), exif=exif)


def measure(folder, **options):
    agriseg.measure_leaves(
        folder / "photo.jpg", folder / "leaves", model=folder / "m.agriseg", dpi=100, **options
    )


def spray(folder):
    agriseg.prescribe(folder / "out" / "field", folder / "spray", rate=200, cell_m=0.5, format="isoxml")


def again(file, make, use):
    """The record that a command leaves for its next run."""
    return Parser(file, lambda folder: (make(folder), use(folder)), use)


def growth(folder):
    metadata = folder / "metadata.csv"
    pattern = (folder / "pattern").read_text("utf-8", "replace") if (folder / "pattern").exists() else None
    agriseg.analyse_growth(
        folder, folder / "out", metadata=metadata if metadata.exists() else None, pattern=pattern
    )


def tables(file, **files):
    named = {name.replace("_", "."): text for name, text in ({"leaves_csv": LEAVES} | files).items()}
    return Parser(file, partial(write, files=named), growth)


def option(text, parse):
    return Parser(
        "typed",
        lambda folder: save(folder / "typed", text),
        lambda folder: parse((folder / "typed").read_text("utf-8", "replace")),
    )


PARSERS = {
    "model": Parser("m.agriseg", field, use_model),
    "model card": Parser("card.json", field, use_members),
    "model network": Parser("network.onnx", field, use_members),
    "COCO": labels("annotations/all.json", FORMATS["COCO"]),
    "COCO, RLE": labels("all.json", FORMATS["COCO, RLE"]),
    "COCO, compressed RLE": labels("all.json", FORMATS["COCO, compressed RLE"]),
    "LabelMe": labels("a.json", FORMATS["LabelMe"] | {"a.json": LABELME}),
    "LabelMe, embedded": labels("a.json", FORMATS["LabelMe, embedded"]),
    "LabelMe, masks": labels("a.json", FORMATS["LabelMe, masks"]),
    "CVAT": labels("annotations.xml", FORMATS["CVAT"]),
    "CVAT, boxes": labels("annotations.xml", FORMATS["CVAT"] | {"annotations.xml": CVAT}),
    "CVAT, masks": labels("annotations.xml", FORMATS["CVAT, masks"]),
    "YOLO": labels("labels/a.txt", FORMATS["YOLO"]),
    "YOLO, unnamed": labels("labels/a.txt", {k: v for k, v in FORMATS["YOLO"].items() if k != "data.yaml"}),
    "data.yaml": labels("data.yaml", FORMATS["YOLO"]),
    "classes.txt": labels("classes.txt", FORMATS["grey levels"]),
    "classes.csv": labels("train/_classes.csv", FORMATS["Roboflow"]),
    "labelmap.txt": labels("labelmap.txt", FORMATS["VOC"]),
    "mask": labels("masks/a.png", FORMATS["palette"]),
    "mask, TIFF": labels("masks/a.tif", FORMATS["index, TIFF"]),
    "GeoJSON": polygons("plots.geojson"),
    "KML": polygons("plots.kml"),
    "KMZ": polygons("plots.kmz"),
    "GeoPackage": polygons("plots.gpkg"),
    **{
        f"shapefile's {part}": polygons(f"plots.{part}", "plots.shp") for part in ("shp", "dbf", "prj", "cpg")
    },
    "TIFF": Parser("field.tif", field, map_it),
    "BigTIFF": Parser("field.tif", partial(field, bigtiff="yes", compress="deflate"), map_it),
    "EXIF": Parser("photo.jpg", photo, measure),
    "summary.json": again("out/field/summary.json", field, lambda folder: (map_it(folder), spray(folder))),
    "spray record": again("spray/field-isoxml.json", lambda folder: (field(folder), map_it(folder)), spray),
    "measure's record": again(f"leaves/{RECORD}", photo, measure),
    "measure's ledger": again(f"leaves/{LEDGER}", photo, measure),
    "growth record": again("out/.growth-source", tables("").make, growth),
    "leaves.csv": tables("leaves.csv"),
    "leaves.csv, dated": tables("leaves.csv", leaves_csv=DATED),
    "metadata": tables("metadata.csv", metadata_csv="plant,treatment\npot1,dry\npot2,wet"),
    "--pattern": tables("pattern", pattern="{plant}_day{day}"),
    "study": Parser("a.toml", partial(write, files={"a.toml": STUDY}), lambda at: read_study(at / "a.toml")),
    "--gsd": option("2.5 cm", parse_length_m),
    "--scale": option("dots:17cm", partial(scale_finder, None, None)),
    "--bands": option(
        "B04,Red edge,668 nm,-", lambda text: (described_bands(t := text.split(",")), band_names(t))
    ),
}

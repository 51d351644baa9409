"""One labelled scene, written in every format that agriseg reads."""

import base64
import io
import json

import cv2
import numpy as np
import shapely
from PIL import Image

from agriseg.imagery.pixels import Window

HEIGHT, WIDTH = 48, 64
CLASSES = ("background", "crop", "weed")
COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0)], np.uint8)
SHAPES = [
    ("crop", [(4.2, 5.1), (28.3, 3.4), (30.1, 24.2), (17.6, 16.3), (6.4, 26.7)]),
    ("weed", [(38.3, 22.2), (60.4, 25.9), (47.2, 45.1)]),
    ("crop", [(5.0, 32.0), (25.0, 32.0), (25.0, 44.0), (5.0, 44.0)]),
]
_ROWS, _COLS = np.indices((HEIGHT, WIDTH)) + 0.5
OBJECTS = [shapely.contains_xy(shapely.Polygon(points), _COLS, _ROWS) for _, points in SHAPES]
MASK = sum(CLASSES.index(name) * inside for (name, _), inside in zip(SHAPES, OBJECTS, strict=True)).astype(
    "u1"
)


def picture(seed=0, shape=(HEIGHT, WIDTH)):
    """A texture that is like no other seed's."""
    return cv2.resize(np.random.default_rng(seed).integers(0, 255, (24, 32, 3), np.uint8), shape[::-1])


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict | str):
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)
    return path


def save_raster(path, values, west=500_000.0, north=5_000_000.0, gsd_m=0.1, **profile):
    import rasterio

    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.atleast_3d(values).transpose(2, 0, 1)
    count, height, width = values.shape
    transform = rasterio.Affine(gsd_m, 0, west, 0, -gsd_m, north)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32632", transform, values.dtype, **profile
    ) as f:
        f.write(values)
    return path


def whole_labels(sample):
    image = sample.open_image()
    image.close()
    return sample.read_labels(Window(0, 0, image.height, image.width))


def paletted(mask, colours=COLOURS):
    image = Image.fromarray(mask)
    image.putpalette(np.uint8(colours).tobytes())
    return image


def run_lengths(flat):
    edges = np.flatnonzero(np.diff(np.concatenate([[0], flat])))
    return np.diff([0, *edges, len(flat)]).tolist()


def compressed(lengths):
    text = ""
    for index, length in enumerate(lengths):
        number, more = length - (lengths[index - 2] if index > 2 else 0), True
        while more:
            digit, number = number & 31, number >> 5
            more = number != (-1 if digit & 16 else 0)
            text += chr(48 + digit + 32 * more)
    return text


def coco_file(segmentations, name="a.png", labels=None):
    labels = labels or [label for label, _ in SHAPES]
    return {
        "images": [{"id": 7, "file_name": name, "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": 9, "name": "weed"}, {"id": 4, "name": "crop"}],
        "annotations": [
            {
                "image_id": 7,
                "category_id": 9 if label == "weed" else 4,
                "segmentation": each,
                "bbox": [0, 0, 4, 3],
            }
            for label, each in zip(labels, segmentations, strict=True)
        ],
    }


def labelme_file(shapes=SHAPES, **fields):
    listed = [{"label": label, "points": points, "shape_type": "polygon"} for label, points in shapes]
    return {
        "shapes": listed,
        "imagePath": "..\\old\\b.png",
        "imageHeight": HEIGHT,
        "imageWidth": WIDTH,
    } | fields


def encoded(values):
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()


def cvat_file(elements):
    labels = "<label><name>crop</name></label><label><name>weed</name></label>"
    return (
        f"<annotations><meta><task><labels>{labels}</labels></task></meta>"
        f'<image name="a.png" width="{WIDTH}" height="{HEIGHT}">{"".join(elements)}</image></annotations>'
    )


def _cvat_mask(label, inside):
    left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
    lengths = ", ".join(map(str, run_lengths(inside[top : top + height, left : left + width].ravel())))
    return (
        f'<mask label="{label}" rle="{lengths}" left="{left}" top="{top}" width="{width}" height="{height}"/>'
    )


def _labelme_mask(label, inside):
    left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
    points = [[left, top], [left + width - 1, top + height - 1]]
    bitmap = encoded(inside[top : top + height, left : left + width])
    return {"label": label, "points": points, "shape_type": "mask", "mask": bitmap}


def _rle(encode):
    return coco_file({"size": [HEIGHT, WIDTH], "counts": encode(run_lengths(o.ravel("F")))} for o in OBJECTS)


def yolo_lines(shapes=SHAPES):
    shares = [
        (CLASSES.index(name) - 1, np.ravel(np.divide(points, (WIDTH, HEIGHT)))) for name, points in shapes
    ]
    return "".join(f"{id_} {' '.join(f'{share:.6f}' for share in row)}\r\n" for id_, row in shares)


_IMAGE = {"images/a.png": picture()}
_NAMES = {"classes.txt": "\n".join(CLASSES)}
_LABELMAP = {
    "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncrop:0,255,0::\nweed:255,0,0::"
}
_NAMED_OBJECTS = [(label, inside) for (label, _), inside in zip(SHAPES, OBJECTS, strict=True)]
_TRACED = [
    cv2.findContours(o.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0] for o in OBJECTS
]

MASK_FORMATS = {
    "index": _IMAGE | _NAMES | {"masks/a.png": MASK},
    "index, 16-bit": _IMAGE | _NAMES | {"masks/a.png": MASK.astype(np.uint16)},
    "index, saved as RGB": _IMAGE | _NAMES | {"labels/a.png": np.dstack([MASK] * 3)},
    "index, TIFF": _IMAGE | _NAMES | {"masks/a.tif": MASK},
    "palette": _IMAGE | _NAMES | {"masks/a.png": paletted(MASK)},
    "palette, BMP": _IMAGE | _LABELMAP | {"masks/a.bmp": paletted(MASK)},
    "palette, GIF": _IMAGE | _LABELMAP | {"masks/a.gif": paletted(MASK)},
    "palette, reordered": _IMAGE | _LABELMAP | {"masks/a.png": paletted(2 - MASK, COLOURS[::-1])},
    "colour, in order": _IMAGE | _NAMES | {"masks/a.png": COLOURS[MASK]},
    "colour, transparent": _IMAGE
    | _LABELMAP
    | {"masks/a.png": np.dstack([COLOURS[MASK], 255 * MASK.clip(0, 1)])},
    "colour, VOC's": _IMAGE | _NAMES | {"masks/a.png": np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])[MASK]},
    "grey levels": _IMAGE | {"masks/a.png": MASK * 100, "classes.txt": "0 background\n100 crop\n200 weed"},
    "Roboflow": {
        "train/a_jpg.rf.gt12.png": picture(),
        "train/a_jpg.rf.gt12_mask.png": MASK,
        "train/_classes.csv": "Pixel Value, Class\n0, background\n1, crop\n2, weed",
    },
    "VOC": _LABELMAP
    | {
        "JPEGImages/a.png": picture(),
        "SegmentationClass/a.png": COLOURS[MASK],
        "SegmentationObject/a.png": paletted(MASK + 3 * OBJECTS[2].astype("u1"), picture()[0, :5]),
        "ImageSets/Segmentation/default.txt": "a",
    },
    "a folder per class": _IMAGE
    | {f"labels/{name}/a.png": id_ == MASK for id_, name in enumerate(CLASSES) if id_}
    | {"masks/a.png": np.ones_like(MASK, bool)},
}
OUTLINE_FORMATS = {
    "LabelMe": {"a.png": picture(), "a.json": labelme_file()},
    "LabelMe, embedded": {"a.json": labelme_file(imageData=encoded(picture()))},
    "LabelMe, masks": _IMAGE
    | {"a.json": labelme_file() | {"shapes": [_labelme_mask(*o) for o in _NAMED_OBJECTS]}},
    "COCO": _IMAGE | {"annotations/all.json": coco_file([np.ravel(points).tolist()] for _, points in SHAPES)},
    "COCO, traced": _IMAGE | {"all.json": coco_file([contour.ravel().tolist()] for contour in _TRACED)},
    "COCO, RLE": _IMAGE | {"all.json": _rle(list)},
    "COCO, compressed RLE": _IMAGE | {"all.json": _rle(compressed)},
    "YOLO": _IMAGE | {"labels/a.txt": yolo_lines(), "data.yaml": "nc: 2\nnames: ['crop', 'weed']"},
    "CVAT": _IMAGE
    | {
        "annotations.xml": cvat_file(
            f'<polygon label="{label}" points="{";".join(f"{x},{y}" for x, y in points)}"/>'
            for label, points in SHAPES
        )
    },
    "CVAT, masks": _IMAGE | {"annotations.xml": cvat_file(_cvat_mask(*each) for each in _NAMED_OBJECTS)},
}
FORMATS = MASK_FORMATS | OUTLINE_FORMATS


def write(root, files):
    for name, content in files.items():
        save(root / name, content)
    return root

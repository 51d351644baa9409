"""However bands and labels are stored, the same values come back."""

from contextlib import closing

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from label_scenes import (
    CLASSES,
    COLOURS,
    HEIGHT,
    WIDTH,
    coco_file,
    compressed,
    cvat_file,
    labelme_file,
    paletted,
    picture,
    run_lengths,
    whole_labels,
    write,
    yolo_lines,
)
from mosaics import noise, write_mosaic
from shapely import MultiPoint, contains_xy

from agriseg.datasets.open import open_dataset
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Window

SPELLINGS = {
    "red": ["Red", "R", " RED ", "B04"],
    "green": ["Green", "g", "GRE", "B03"],
    "blue": ["Blue", "b", "blu", "B02"],
    "nir": ["NIR", "Near infrared", "near-IR", "B08"],
    "rededge": ["Red edge", "RedEdge", "red_edge", "REG"],
}
IMAGE = {"images/a.png": picture()}
ROWS, COLS = np.indices((HEIGHT, WIDTH)) + 0.5
SEEDS = st.integers(0, 2**16)


@settings(max_examples=40)
@given(st.permutations(list(SPELLINGS)), st.integers(3, 5), st.booleans(), st.data())
def test_bands_are_found_by_name_in_any_order(tmp_path_factory, order, count, is_typed, data):
    stored, values = order[:count], noise(count, 4, 6, "uint16")
    names = [data.draw(st.sampled_from(SPELLINGS[band])) for band in stored]
    wanted = data.draw(st.lists(st.sampled_from(stored), min_size=1, unique=True))
    # What the user types wins over what the file says.
    path = write_mosaic(
        tmp_path_factory.mktemp("bands") / "a.tif", values, names[::-1] if is_typed else names
    )
    with closing(open_imagery(path, bands=names if is_typed else None)) as imagery:
        read = imagery.read(Window(0, 0, 4, 6), wanted).values
    np.testing.assert_array_equal(read, values[[stored.index(band) for band in wanted]])


def assert_each_gives(tmp_path_factory, formats, truth):
    for name, files in formats.items():
        (sample,) = open_dataset(
            write(tmp_path_factory.mktemp("labels"), IMAGE | files), classes=CLASSES
        ).samples
        np.testing.assert_array_equal(whole_labels(sample).classes, truth, name)


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([1, 4, 16]))
def test_any_bitmap_comes_back_from_every_format(tmp_path_factory, seed, grain):
    coarse = np.random.default_rng(seed).integers(3, size=(HEIGHT // grain, WIDTH // grain), dtype=np.uint8)
    truth = coarse.repeat(grain, 0).repeat(grain, 1)
    objects = {name: truth == CLASSES.index(name) for name in CLASSES[1:]}

    def coco(encode):
        counts = (encode(run_lengths(each.ravel("F"))) for each in objects.values())
        return {
            "all.json": coco_file(({"size": [HEIGHT, WIDTH], "counts": c} for c in counts), labels=objects)
        }

    cvat = cvat_file(
        f'<mask label="{name}" rle="{str(run_lengths(each.ravel()))[1:-1]}" '
        f'left="0" top="0" width="{WIDTH}" height="{HEIGHT}"/>'
        for name, each in objects.items()
    )
    colours = {"labelmap.txt": "background:0,0,0\ncrop:0,255,0\nweed:255,0,0"}
    formats = {
        "index": {"masks/a.png": truth},
        "palette": colours | {"masks/a.png": paletted(truth)},
        "colour": colours | {"masks/a.png": COLOURS[truth]},
        "COCO": coco(list),
        "COCO, compressed": coco(compressed),
        "CVAT": {"annotations.xml": cvat},
    }
    assert_each_gives(tmp_path_factory, formats, truth)


@settings(max_examples=15)
@given(SEEDS, st.integers(3, 12), st.sampled_from(CLASSES[1:]))
def test_any_polygon_covers_the_same_pixels_in_every_format(tmp_path_factory, seed, corners, label):
    # Some corners lie outside the image.
    spread = np.random.default_rng(seed).uniform(-5, (WIDTH + 5, HEIGHT + 5), (corners, 2))
    polygon = MultiPoint(spread).convex_hull
    points = [list(point) for point in polygon.exterior.coords]
    listed = ";".join(f"{x},{y}" for x, y in points)
    formats = {
        "LabelMe": {"a.json": labelme_file([(label, points)])},
        "COCO": {"all.json": coco_file([[np.ravel(points).tolist()]], labels=[label])},
        "CVAT": {"annotations.xml": cvat_file([f'<polygon label="{label}" points="{listed}"/>'])},
        "YOLO": {"labels/a.txt": yolo_lines([(label, points)]), "data.yaml": "names: [crop, weed]"},
    }
    assert_each_gives(tmp_path_factory, formats, contains_xy(polygon, COLS, ROWS) * CLASSES.index(label))

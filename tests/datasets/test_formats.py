import json

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from label_scenes import (
    CLASSES,
    COLOURS,
    FORMATS,
    MASK,
    OBJECTS,
    OUTLINE_FORMATS,
    SHAPES,
    coco_file,
    cvat_file,
    labelme_file,
    paletted,
    picture,
    run_lengths,
    save,
    save_raster,
    whole_labels,
    write,
    yolo_lines,
)
from PIL import Image

from agriseg.datasets.open import open_dataset, read_dataset
from agriseg.datasets.outlines import Outline, draw
from agriseg.datasets.pieces import Runs, rectangle, ring
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window

IMAGE = {"images/a.png": picture()}


def only_labels(root, **options):
    (sample,) = open_dataset(root, **options).samples
    return whole_labels(sample)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_of_one_scene_gives_the_same_mask(tmp_path, name):
    dataset = open_dataset(write(tmp_path, FORMATS[name]))
    (sample,) = dataset.samples
    window = Window(7, 20, 30, 31)
    assert dataset.classes == CLASSES
    np.testing.assert_array_equal(whole_labels(sample).classes, MASK, strict=True)
    np.testing.assert_array_equal(sample.read_labels(window).classes, MASK[window.slices])


@pytest.mark.parametrize("name", FORMATS)
def test_given_classes_fix_the_order_of_kept_names(tmp_path, name):
    labels = only_labels(write(tmp_path, FORMATS[name]), classes=["soil", "Weed", "crop"])
    np.testing.assert_array_equal(labels.classes, np.array([0, 2, 1])[MASK])
    with pytest.raises(InputError, match="'weed' is not among the classes"):
        open_dataset(tmp_path, classes=["soil", "crop"])


@pytest.mark.parametrize("name", [*OUTLINE_FORMATS, "VOC"])
def test_each_object_is_an_instance(tmp_path, name):
    labels = only_labels(write(tmp_path, FORMATS[name]), instances=True)
    instances = labels.instances
    np.testing.assert_array_equal(labels.classes, MASK)
    assert len(np.unique(instances)) == 4
    for inside in OBJECTS:
        np.testing.assert_array_equal(instances == instances[inside][0], inside)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("as_ids", [False, True])
def test_polygons_in_any_crs_leave_other_ground_unlabelled(tmp_path, crs, as_ids):
    to_crs = pyproj.Transformer.from_crs("EPSG:32632", crs, always_xy=True)
    soil = ("background", [(34, 2), (60, 2), (60, 12), (34, 12)])
    features = [
        {
            "type": "Feature",
            "properties": {"note": "x", "Class": CLASSES.index(name) if as_ids else name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [
                    [to_crs.transform(5e5 + x / 10, 5e6 - y / 10) for x, y in [*points, points[0]]]
                ],
            },
        }
        for name, points in [*SHAPES, soil]
    ]
    layer = {
        "type": "FeatureCollection",
        "crs": {"type": "name", "properties": {"name": crs}},
        "features": features,
    }
    mosaic = save_raster(tmp_path / "field.tif", picture())
    expected = np.where(MASK > 0, MASK, NODATA)
    expected[2:12, 34:60] = 0
    labels = only_labels(
        mosaic, labels=save(tmp_path / "drawn.json", layer), classes=CLASSES if as_ids else None
    )
    np.testing.assert_array_equal(labels.classes, expected)
    with pytest.raises(InputError, match="overlaps"):
        open_dataset(save_raster(mosaic, picture(), west=6e5), labels=tmp_path / "drawn.json")


def test_a_mosaic_takes_a_mask_of_any_name_whose_nodata_is_unlabelled(tmp_path):
    truth = save_raster(tmp_path / "drawn.tif", np.where(MASK == 1, -9999, MASK.astype("f4")), nodata=-9999)
    labels = only_labels(save_raster(tmp_path / "field.tif", picture()), labels=truth)
    np.testing.assert_array_equal(labels.classes, np.where(MASK == 1, NODATA, MASK))


@pytest.mark.parametrize(
    "mask",
    [
        MASK > 0,
        np.uint8(MASK > 0) * 255,
        np.uint8(np.dstack([MASK > 0] * 3)) * 255,
        paletted(np.uint8(MASK == 0), [[255] * 3, [0] * 3]),
    ],
)
def test_white_is_the_class_in_black_and_white_masks(tmp_path, mask):
    write(tmp_path, IMAGE | {"masks/a.png": mask})
    np.testing.assert_array_equal(only_labels(tmp_path).classes, MASK > 0)
    instances = only_labels(tmp_path, instances=True).instances
    assert sorted(np.unique(instances[inside]).tolist() for inside in OBJECTS) == [[1], [2], [3]]


def test_a_header_gives_the_order_of_a_lists_columns(tmp_path):
    text = "b,g,r,name,id\n0,0,255,weed,2\n0,0,0,background,0\n0,255,0,crop,1"
    write(tmp_path, IMAGE | {"masks/a.png": COLOURS[MASK], "class_dict.csv": text})
    np.testing.assert_array_equal(only_labels(tmp_path).classes, MASK)


def test_an_empty_class_list_names_nothing(tmp_path):
    write(tmp_path, IMAGE | {"masks/a.png": MASK > 0, "classes.txt": ""})
    assert open_dataset(tmp_path).classes == ("class_0", "class_1")


@pytest.mark.parametrize("instances", [False, True])
def test_a_white_ground_is_the_background(tmp_path, instances):
    write(tmp_path, IMAGE | {"masks/a.png": np.uint8([(255, 255, 255), *COLOURS[1:]])[MASK]})
    labels = only_labels(tmp_path, classes=None if instances else CLASSES, instances=instances)
    np.testing.assert_array_equal(labels.instances if instances else labels.classes, MASK)


def test_named_colours_stay_classes_among_instances(tmp_path):
    labels = only_labels(write(tmp_path, FORMATS["colour, transparent"]), instances=True)
    np.testing.assert_array_equal(labels.classes, MASK)
    assert labels.instances.max() == 3


def test_a_class_that_is_listed_but_never_outlined_is_not_the_ground(tmp_path):
    write(tmp_path, IMAGE | {"all.json": coco_file([[np.ravel(SHAPES[1][1]).tolist()]], labels=["weed"])})
    np.testing.assert_array_equal(only_labels(tmp_path, classes=["crop", "weed"]).classes, 2 * OBJECTS[1])


def test_coco_ids_may_be_text(tmp_path):
    content = coco_file([np.ravel(points).tolist()] for _, points in SHAPES)
    content["images"][0]["id"] = "7"
    np.testing.assert_array_equal(only_labels(write(tmp_path, IMAGE | {"test.json": content})).classes, MASK)


def test_an_area_to_ignore_stays_so_on_top_of_a_plant(tmp_path):
    shapes = [SHAPES[2], ("__ignore__", [(8, 34), (12, 34), (12, 38), (8, 38)])]
    assert (
        only_labels(write(tmp_path, IMAGE | {"a.json": labelme_file(shapes)})).classes == NODATA
    ).sum() == 16


def test_a_namesake_in_another_folder_is_not_the_mask(tmp_path):
    images = {"images/x/a.png": picture(), "images/x/b.png": picture(1), "images/y/c.png": picture(2)}
    write(tmp_path, images | dict.fromkeys(["masks/y/a.png", "masks/x/b.png", "masks/y/c.png"], MASK))
    assert [sample.name for sample in open_dataset(tmp_path).samples] == ["images/x/b.png", "images/y/c.png"]


def test_serial_numbers_of_polygons_are_not_classes(tmp_path):
    def layer(**columns):
        boxes = [shapely.box(5e5 + n / 2, 5e6 - 1, 5e5 + n / 2 + 0.4, 5e6) for n in range(8)]
        features = [
            {
                "type": "Feature",
                "geometry": box.__geo_interface__,
                "properties": {k: v[n] for k, v in columns.items()},
            }
            for n, box in enumerate(boxes)
        ]
        crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
        return save(tmp_path / "drawn.json", {"type": "FeatureCollection", "crs": crs, "features": features})

    mosaic = save_raster(tmp_path / "field.tif", picture())
    assert open_dataset(mosaic, labels=layer(nr=range(8), code=[0, 1] * 4)).classes == ("class_0", "class_1")
    with pytest.raises(InputError, match="no column says"):
        open_dataset(mosaic, labels=layer(nr=range(8)))


def test_255_is_unlabelled_even_in_a_mask_that_holds_nothing_else(tmp_path):
    blank = np.uint8(MASK > 0) * 255
    files = IMAGE | {"masks/a.png": MASK, "images/b.png": picture(1), "masks/b.png": blank}
    np.testing.assert_array_equal(
        whole_labels(open_dataset(write(tmp_path, files)).samples[1]).classes, blank
    )


@pytest.mark.parametrize(
    ("stored", "classes", "expected"),
    [
        (np.uint8(MASK > 0) * 255, None, MASK > 0),
        (COLOURS[MASK], None, MASK),
        (np.uint8([0, 128, 255])[MASK], CLASSES, MASK),
    ],
)
def test_jpeg_masks_lose_their_artefacts(tmp_path, stored, classes, expected):
    save(write(tmp_path, IMAGE) / "masks/a_final_masked.jpg", stored, quality=80)
    assert (only_labels(tmp_path, classes=classes).classes == expected).mean() > 0.99


def test_palettes_that_differ_between_files_are_read_by_colour(tmp_path):
    files = {
        "masks/a.png": paletted(MASK),
        "images/b.png": picture(1),
        "masks/b.png": paletted(2 - MASK, COLOURS[::-1]),
    }
    for sample in open_dataset(write(tmp_path, IMAGE | files)).samples:
        np.testing.assert_array_equal(whole_labels(sample).classes, MASK)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffbackground\r\ncrop \r\nweed\r\n\r\n",
        "background, crop, weed",
        "__ignore__\n_background_\ncrop\nweed",
        "My classes\nid;name\n2;weed\n0;background\n1;crop\n;\n",
        'name,r,g,b\n"background",0,0,0\ncrop,0,255,0\nweed,255,0,0',
        "Field trial\nClass name\nbackground\ncrop\nweed",
        "name,r,g,b\nbackground,0,0,0\ncrop,0,255,0\nweed,255,0,0\nTotal,255,255,0",
        'name,colour\nbackground,"0,0,0"\ncrop,"(0, 255, 0)"\nweed,[255,0,0]',
        "background #000000\ncrop #00FF00\nweed #ff0000",
    ],
)
def test_class_lists_as_people_write_them(tmp_path, text):
    dataset = open_dataset(write(tmp_path, IMAGE | {"masks/a.png": paletted(MASK), "classes.txt": text}))
    assert dataset.classes == CLASSES
    np.testing.assert_array_equal(whole_labels(dataset.samples[0]).classes, MASK)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (None, ("background", "class_1", "class_2")),
        (["crop", "weed"], CLASSES),
        (["dirt", "a", "b"], ("dirt", "a", "b")),
    ],
)
def test_yolo_without_names_gains_a_background(tmp_path, classes, expected):
    dataset = open_dataset(write(tmp_path, IMAGE | {"labels/a.txt": yolo_lines()}), classes=classes)
    assert dataset.classes == expected
    np.testing.assert_array_equal(whole_labels(dataset.samples[0]).classes, MASK)


@pytest.mark.parametrize("nir_name", ["images/nir/a.png", "images/nir/a_nir.tif"])
def test_a_nir_folder_becomes_a_fourth_band(tmp_path, nir_name):
    nir = picture(1)[..., 0]
    write(tmp_path, {"images/rgb/a.png": picture(), nir_name: nir, "masks/a.png": MASK})
    (sample,) = open_dataset(tmp_path).samples
    image = sample.open_image()
    assert image.bands == ("red", "green", "blue", "nir")
    values = image.read(Window(0, 0, *MASK.shape), ["nir", "red"]).values
    image.close()
    np.testing.assert_array_equal(values, [nir, picture()[..., 0]])


def test_a_lesion_drawn_before_its_leaf_stays_visible_and_is_part_of_it(tmp_path):
    shapes = [("lesion", [(8, 34), (12, 34), (12, 38), (8, 38)]), ("leaf2", SHAPES[2][1])]
    dataset = open_dataset(write(tmp_path, IMAGE | {"a.json": labelme_file(shapes)}), instances=True)
    labels = whole_labels(dataset.samples[0])
    assert dataset.classes == ("background", "leaf", "lesion")
    assert (labels.classes == 2).sum() == 16
    np.testing.assert_array_equal(labels.instances == labels.instances[35, 9], OBJECTS[2])


def test_instance_masks_tell_a_second_leaf_from_a_lesion(tmp_path):
    spotted = np.uint8(OBJECTS[2])
    spotted[35:38, 8:12] = 2
    for mask, expected in ((spotted, OBJECTS[2]), (MASK, MASK)):
        labels = only_labels(write(tmp_path, IMAGE | {"masks/a.png": mask}), instances=True)
        np.testing.assert_array_equal(labels.instances, expected)


def test_an_object_with_only_a_box_is_not_background(tmp_path):
    content = coco_file([[np.ravel(SHAPES[2][1]).tolist()], []], labels=["crop", "weed"])
    assert (only_labels(write(tmp_path, IMAGE | {"all.json": content})).classes[:3, :4] == NODATA).all()


def test_a_turned_box_and_an_ellipse_have_their_areas(tmp_path):
    box = '<box label="crop" xtl="5" ytl="20" xbr="35" ybr="26" rotation="90"/>'
    oval = '<ellipse label="weed" cx="48" cy="24" rx="10" ry="15"/>'
    classes = only_labels(write(tmp_path, IMAGE | {"a.xml": cvat_file([box, oval])})).classes
    assert (classes[8:38, 17:23] == 1).sum() == (classes == 1).sum() == 180
    assert (classes == 2).sum() == pytest.approx(np.pi * 150, rel=0.02)


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 10**6))
def test_a_polygon_covers_the_pixels_whose_centre_it_holds(seed):
    corners = np.random.default_rng(seed).uniform(-10, 40, (7, 2))
    rows, cols = np.mgrid[3:33, 5:25] + 0.5
    drawn = draw([Outline("a", (ring(corners),))], {"a": 1}, False, Window(3, 5, 30, 20)).classes
    np.testing.assert_array_equal(drawn, shapely.contains_xy(shapely.Polygon(corners), cols, rows))


@given(st.integers(0, 10**6), st.booleans())
@settings(max_examples=20)
def test_any_window_of_a_bitmap_is_drawn_as_in_the_whole(seed, by_column):
    random = np.random.default_rng(seed)
    bitmap = np.zeros((12, 15), bool)
    bitmap[random.integers(3) : 12 - random.integers(3), random.integers(3) : 15 - random.integers(3)] = True
    bitmap &= random.random(bitmap.shape) < 0.8
    lengths = np.array(run_lengths(bitmap.ravel("F" if by_column else "C")))
    outline = Outline("a", (Runs(Window(2, 3, 12, 15), lengths, by_column),))
    window = Window(*random.integers(0, 10, 2).tolist(), 9, 11)
    drawn = draw([outline], {"a": 1}, False, window).classes
    np.testing.assert_array_equal(drawn, np.pad(bitmap, ((2, 9), (3, 9)))[window.slices])


def test_the_later_of_two_overlapping_outlines_wins_in_every_window():
    outlines = [Outline("a", (rectangle(8, 2, 30, 6),)), Outline("b", (rectangle(0, 0, 20, 8),))]
    for width in (15, 40):
        assert draw(outlines, {"a": 1, "b": 2}, False, Window(0, 0, 10, width)).classes[4, 10] == 2


def test_polygons_are_placed_on_each_tile_of_a_folder(tmp_path):
    for name, west, gsd_m in (("a", 5e5, 0.1), ("b", 5e5 + 6.4, 0.2), ("far", 6e5, 0.1)):
        save_raster(tmp_path / f"tiles/{name}.tif", picture(), west=west, gsd_m=gsd_m)
    boxes = {
        "weed": (5e5 + 6, 5e6 - 1, 5e5 + 7, 5e6),
        "soil": (5e5, 5e6 - 2, 5e5 + 8, 5e6),
        "crop": (7e5, 0, 8e5, 1),
    }
    features = [
        {"type": "Feature", "geometry": shapely.box(*box).__geo_interface__, "properties": {"class": name}}
        for name, box in boxes.items()
    ]
    layer = {"type": "FeatureCollection", "crs": {"properties": {"name": "EPSG:32632"}}, "features": features}
    dataset = open_dataset(tmp_path / "tiles", labels=save(tmp_path / "drawn.geojson", layer))
    counts = [np.bincount(whole_labels(sample).classes.ravel())[:3].tolist() for sample in dataset.samples]
    assert counts == [[64 * 20 - 40, 0, 40], [8 * 10 - 15, 0, 15]]
    assert "far.tif" in dataset.findings[0].message
    assert "1 of 3 polygons" in dataset.findings[1].message


def test_a_name_with_a_separator_is_whole_in_quotes_and_never_merged(tmp_path):
    write(tmp_path, IMAGE | {"masks/a.png": MASK, "classes.txt": '0,soil\n1,"weed, grass"\n2,"weed, other"'})
    assert open_dataset(tmp_path).classes == ("soil", "weed, grass", "weed, other")
    save(tmp_path / "classes.txt", "soil\nTomato: blight\nTomato: mould")
    with pytest.raises(InputError, match="both be the class Tomato"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "weed"),
    [("a.jpg", COLOURS[2 * (MASK == 2)]), ("a.png", paletted(np.uint8(MASK != 2), [[255] * 3, [0] * 3]))],
)
def test_a_mask_of_one_class_may_be_red_or_have_white_first_in_its_palette(tmp_path, name, weed):
    write(tmp_path, IMAGE | {"labels/crop/a.png": MASK == 1, f"labels/weed/{name}": weed})
    assert (only_labels(tmp_path).classes == MASK).mean() > 0.98


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"masks/a.png": MASK[:40]}, {}, r"masks.a\.png: the labels are for 64×40 px"),
        ({"masks/a.png": MASK}, {"classes": ["soil", "crop"]}, r"a\.png: the value 2 is not one of"),
        ({"masks/a.png": np.where(MASK == 2, 77, MASK)}, {}, r"a\.png: the value 77"),
        ({"masks/a.png": COLOURS[MASK]}, {"classes": list("abcd")}, "3 colours"),
        ({"masks/a.png": COLOURS[MASK], "labelmap.txt": "a:0,0,0\nb:255,0,0"}, {}, "colour 0,255,0"),
        ({"masks/a.png": "not a picture"}, {}, r"a\.png: the mask cannot be read"),
        ({"masks/a.jpg": MASK}, {}, "Export masks as PNG"),
        ({"masks/b.png": MASK}, {}, "no image has labels"),
        ({"masks/a.png": MASK, "nir/a.png": MASK[:9]}, {}, r"nir.a\.png: it is 64×9"),
        ({"a.json": '{"shapes": ['}, {}, r"a\.json: this is not readable"),
        ({"a.json": labelme_file(imageHeight=96)}, {}, r"a\.json: the labels are for 64×96"),
        ({"all.json": coco_file([[], [], []])}, {}, "boxes, not outlines"),
        ({"all.json": coco_file([{"size": [48, 64], "counts": [5]}] * 3)}, {}, "run lengths"),
        ({"labels/a.txt": "0 0.5 0.5 0.2 0.2"}, {}, "boxes, not outlines"),
        ({"labels/a.txt": "0 10 10 30 10 20 20"}, {}, r"a\.txt: line 1"),
        ({"labels/a.txt": yolo_lines(), "data.yaml": "names: [crop]"}, {}, r"a\.txt: class 1 has no name"),
        ({"labels/a.txt": yolo_lines(SHAPES[:1])}, {"classes": CLASSES[1:]}, "could be id 0 or the ground"),
        ({"masks/a.png": MASK > 0}, {"classes": CLASSES}, "do not say which of"),
        ({"masks/a.png": COLOURS[MASK] | 40}, {"classes": CLASSES}, "neither black nor white"),
        ({"masks/a_crop.png": MASK == 1, "masks/a_weed.png": MASK == 2}, {}, "masks of one image"),
        ({"masks/a.png": MASK}, {"classes": "soil"}, "Pass a list"),
        ({"masks/a.png": MASK, "classes.txt": "0E+00,soil\n1E+00,crop"}, {}, "cannot read the line"),
        ({"a.json": labelme_file([("", SHAPES[0][1])])}, {}, "a label has no name"),
        (
            {"a.json": {"shapes": [{"label": "a", "points": [1, 2], "shape_type": "spline"}]}},
            {},
            "type 'spline'",
        ),
        ({}, {}, "no labels were found"),
    ],
)
def test_bad_labels_are_named(tmp_path, files, options, message):
    with pytest.raises(InputError, match=message):
        open_dataset(write(tmp_path, IMAGE | files), **options)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_truncated_image_is_named(tmp_path, name):
    image = save(write(tmp_path, {"masks/a.png": MASK}) / "images" / name, picture())
    image.write_bytes(image.read_bytes()[: image.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"images.{name}: .*cut short"):
        open_dataset(tmp_path)


@pytest.mark.filterwarnings("error")
def test_a_mask_has_its_own_limit_and_not_pillows(tmp_path, monkeypatch):
    write(tmp_path, IMAGE | {"masks/a.png": MASK})
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    np.testing.assert_array_equal(only_labels(tmp_path).classes, MASK)
    monkeypatch.setattr("agriseg.datasets.mask_files._MOST_MEGAPIXELS", 0.001)
    with pytest.raises(InputError, match="Save it as a GeoTIFF"):
        open_dataset(tmp_path)


def test_real_compressed_rle_matches_its_published_masks(shared_data):
    folder = shared_data / "labels" / "coco-rle"
    published = json.loads((folder / "expected" / "panoptic_examples.json").read_text())
    names = {category["id"]: category["name"] for category in published["categories"]}
    dataset = open_dataset(folder)
    for sample, truth in zip(dataset.samples, published["annotations"], strict=True):
        ids = np.asarray(Image.open(folder / "expected" / truth["file_name"]).convert("RGB")) @ [
            1,
            256,
            65536,
        ]
        expected = sum(
            (ids == s["id"]) * dataset.classes.index(names[s["category_id"]]) for s in truth["segments_info"]
        )
        np.testing.assert_array_equal(whole_labels(sample).classes, expected)


@pytest.mark.parametrize(
    ("name", "count", "classes"),
    [
        ("labels/coco-roboflow", 2, ("background", "leaf", "root", "stem")),
        ("labels/labelme4", 8, ("background", "Tomato_Early_blight", "Tomato_Late_blight")),
        ("labels/jpeg-masks", 6, ("class_0", "class_1")),
        ("poplar", 10, ("background", "leaf")),
        ("weedsgalore", 13, ("background", "class_1", "class_2")),
    ],
)
def test_real_exports_open(shared_data, name, count, classes):
    dataset = open_dataset(shared_data / name)
    assert (len(dataset.samples), dataset.classes) == (count, classes)
    assert (
        len(np.unique([np.unique(whole_labels(sample).classes).max() for sample in dataset.samples] + [0]))
        > 1
    )


def test_a_real_cvat_export_without_images_lists_them(shared_data):
    dataset = read_dataset(shared_data / "labels" / "cvat")
    assert "BR_Advanced" in dataset.classes
    assert "99 label(s) without an image" in dataset.findings[0].message

import json
from zipfile import ZipFile

import numpy as np
import pytest
from fakes import colour_model
from label_scenes import FORMATS, MASK, OBJECTS, SHAPES, labelme_file, save, write, yolo_lines
from PIL import Image

import agriseg
from agriseg.errors import InputError

COLOURS = {"soil": (120, 90, 60), "crop": (30, 200, 30), "weed": (200, 200, 30)}


@pytest.fixture
def scene(tmp_path):
    """A model that is right but for 100 crop pixels, which are labelled weed."""
    shown = np.zeros((40, 50), np.uint8)
    shown[:10], shown[10:20] = 1, 2
    labelled = shown.copy()
    labelled[:2], labelled[-1] = 2, 255
    for folder, picture in {"images": np.uint8(list(COLOURS.values()))[shown], "masks": labelled}.items():
        (tmp_path / "data" / folder).mkdir(parents=True)
        Image.fromarray(picture).save(tmp_path / "data" / folder / "a.png")
    return colour_model(tmp_path / "m.agriseg", COLOURS), tmp_path / "data", shown


def test_scores_are_fractions_by_class_name(scene, cli):
    status, out, _ = cli("evaluate", *scene[:2], "--json")
    scores = json.loads(out)
    assert status == 0
    assert scores["iou"] == pytest.approx({"soil": 1, "crop": 0.8, "weed": 5 / 6})
    assert scores["confusion"] == [[950, 0, 0], [0, 400, 0], [0, 100, 500]]
    assert "mIoU 87.8%" in cli("evaluate", *scene[:2])[1]


def test_each_sample_keeps_its_counts_and_outlines_are_scored_on_request(scene):
    result = agriseg.evaluate(*scene[:2], outlines=True)
    (sample,) = result.samples
    assert (sample.name, sample.group, sample.matrix.sum()) == ("images/a.png", "images/a", 1950)
    # Both predicted outlines are labelled, and a third labelled one is missed.
    assert (result.outline_f1, result.overlap) == (pytest.approx(0.8), None)
    assert agriseg.evaluate(*scene[:2]).outline_f1 is None


def test_a_model_with_another_class_order_scores_the_same(scene, tmp_path):
    model = colour_model(tmp_path / "reversed.agriseg", dict(reversed(COLOURS.items())))
    assert agriseg.evaluate(model, scene[1], classes=list(COLOURS)).iou == agriseg.evaluate(*scene[:2]).iou


def test_a_class_that_the_model_lacks_is_named(scene, cli):
    status, _, error = cli("evaluate", *scene[:2], "--classes", "soil,beet,weed")
    assert (status, "no class beet" in error) == (2, True)


@pytest.mark.parametrize("classes", [None, ["crop", "weed"], ["background", "Crop", "Weed"], list(COLOURS)])
@pytest.mark.parametrize("labels", [{"labels/a.txt": yolo_lines()}, {"a.json": labelme_file()}])
def test_unoutlined_ground_is_the_models_background(tmp_path, labels, classes):
    data = write(tmp_path / "data", {"images/a.png": np.uint8(list(COLOURS.values()))[MASK]} | labels)
    model = colour_model(tmp_path / "m.agriseg", COLOURS)
    assert agriseg.evaluate(model, data, classes=classes).iou == {"soil": 1, "crop": 1, "weed": 1}


LEAF = {"background": (240, 240, 240), "leaf": (30, 200, 30), "lesion": (120, 60, 20)}
SPOTTED = np.uint8(MASK > 0)
SPOTTED[35:38, 8:12] = 2
LEAF_IDS = np.uint8(sum(number * inside for number, inside in enumerate(OBJECTS, start=1)))


@pytest.mark.parametrize(
    ("labels", "classes", "sbd"),
    [
        ({"masks/a.png": SPOTTED}, 3, None),
        ({"masks/a.png": np.uint8([(0, 0, 0), (0, 255, 0), (255, 0, 0)])[SPOTTED]}, 3, None),
        ({"masks/a.png": MASK > 0}, 2, None),
        ({"masks/a.png": np.uint8(MASK > 0)}, 2, None),
        ({"masks/a.png": LEAF_IDS}, 2, 1),
        ({"masks/a.png": np.uint8([(0, 0, 0), (9, 0, 0), (0, 9, 0), (0, 0, 9)])[LEAF_IDS]}, 2, 1),
        ({"masks/a.png": MASK}, 2, pytest.approx(0.8, abs=0.1)),
        ({"a.json": labelme_file([(f"leaf{n}", points) for n, (_, points) in enumerate(SHAPES)])}, 2, 1),
    ],
)
def test_a_leaf_model_is_scored_on_what_the_labels_tell(tmp_path, labels, classes, sbd):
    data = write(tmp_path / "data", {"images/a.png": np.uint8(list(LEAF.values()))[SPOTTED]} | labels)
    model = agriseg.load_model(colour_model(tmp_path / "m.agriseg", LEAF, photo_side_px=56))
    scores = agriseg.evaluate(model, data, instances=sbd is not None)
    assert scores.iou == pytest.approx(dict.fromkeys(list(LEAF)[:classes], 1), abs=0.02)
    assert scores.leaves.get("sbd") == (pytest.approx(1, abs=0.01) if sbd == 1 else sbd)


def test_how_labels_were_read_is_told(tmp_path):
    data = write(tmp_path / "data", FORMATS["colour, in order"])
    (note,) = agriseg.evaluate(colour_model(tmp_path / "m.agriseg", COLOURS), data).notes[:1]
    assert "0,255,0 as crop" in note


def test_labels_of_an_unturned_photo_are_refused(tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    save(tmp_path / "data/images/a.jpg", np.uint8(list(COLOURS.values()))[MASK], exif=exif)
    save(tmp_path / "data/masks/a.png", MASK)
    with pytest.raises(InputError, match="EXIF"):
        agriseg.evaluate(colour_model(tmp_path / "m.agriseg", COLOURS), tmp_path / "data")


@pytest.mark.parametrize("fields", [{}, {"photo_side_px": 180}])
def test_predict_writes_ids_at_the_inputs_size(scene, tmp_path, fields):
    model = colour_model(tmp_path / "n.agriseg", COLOURS, **fields)
    (result,) = agriseg.predict(model, scene[1] / "images", tmp_path / "out").results
    assert result.mask == tmp_path / "out" / "a.png"
    np.testing.assert_array_equal(Image.open(result.mask), scene[2], strict=True)


def test_predict_never_replaces_labels_or_its_input(scene, cli):
    model, data, _ = scene
    for folder in ("masks", "images"):
        before = (data / folder / "a.png").read_bytes()
        assert cli("predict", model, data / "images" / "a.png", "-o", data / folder)[0] == 2
        assert (data / folder / "a.png").read_bytes() == before


def test_a_batch_does_the_good_files_and_lists_the_bad(scene, cli, tmp_path):
    model, data, _ = scene
    (data / "images" / "cut.png").write_bytes((data / "images" / "a.png").read_bytes()[:90])
    for _ in range(2):
        status, _, error = cli("predict", model, data / "images", "-o", tmp_path / "out")
        assert (status, "cut.png" in error) == (1, True)
        assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.png"]


def test_images_side_by_side_give_the_results_of_one_after_another(scene, tmp_path, monkeypatch):
    model, data, shown = scene
    for shift in range(1, 6):
        save(data / f"images/{shift}.png", np.uint8(list(COLOURS.values()))[np.roll(shown, shift, 0)])
        save(data / f"masks/{shift}.png", shown)

    def results(cores):
        monkeypatch.setattr("agriseg.jobs.side_by_side.core_count", lambda: cores)
        agriseg.predict(model, data / "images", tmp_path / f"{cores}.zip")
        with ZipFile(tmp_path / f"{cores}.zip") as archive:
            return agriseg.evaluate(model, data).as_dict(), [archive.read(n) for n in archive.namelist()]

    assert results(3) == results(1)


def test_a_sensor_names_the_bands(scene, cli, tmp_path):
    model = colour_model(tmp_path / "cir.agriseg", COLOURS, bands=("nir", "red", "green"))
    assert cli("evaluate", model, scene[1])[0] == 2
    assert "mIoU 87.8%" in cli("evaluate", model, scene[1], "--sensor", "cir")[1]
    assert cli("predict", model, scene[1] / "images", "-o", tmp_path / "out", "--sensor", "cir")[0] == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "out/a.png"), scene[2])

import io
import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
from fakes import colour_model
from label_scenes import save, whole_labels
from PIL import Image

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split
from agriseg.errors import InputError

OFFICIAL = "double_plant drydown endrow nutrient_deficiency planter_skip water waterway weed_cluster"
CLASSES = ("background", *OFFICIAL.split())
BANDS = ("red", "green", "blue", "nir")
# Only NIR tells these apart. Their edges lie on JPEG's blocks.
NIR_LEVELS = {"background": 20, "weed_cluster": 120, "water": 230}
SHOWN = np.zeros((32, 32), np.uint8)
SHOWN[:16], SHOWN[:8, :8] = 8, 6


def rows(start, stop):
    marked = np.zeros((32, 32), np.uint8)
    marked[start:stop] = 1
    return marked


def write_tile(part, name, labelled=True):
    """Weeds cover 16 rows and water 8 of those, though only a corner shows it. The last 8 do not count."""
    nir = np.select([SHOWN == 8, SHOWN == 6], [120, 230], 20).astype(np.uint8)
    noise = np.random.default_rng(list(name.encode())).integers(90, 110, (32, 32, 3), np.uint8)
    save(part / f"images/rgb/{name}.jpg", noise)
    save(part / f"images/nir/{name}.jpg", nir)
    save(part / f"boundaries/{name}.png", 255 - 255 * rows(28, 32))
    save(part / f"masks/{name}.png", 255 - 255 * rows(24, 28))
    drawn = {"weed_cluster": 255 * rows(0, 16), "water": rows(0, 8), "storm_damage": rows(0, 32)}
    for folder in (*CLASSES[1:], "storm_damage") if labelled else ():
        save(part / f"labels/{folder}/{name}.png", drawn.get(folder, rows(0, 0)))


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "Agriculture-Vision"
    # Field names are random letters and digits, which can spell a word such as GT.
    for part, fields in {"train": ["GT3A", "4NIR", "7POT1", "8POT1"], "val": ["V"], "test": ["T"]}.items():
        for name in (f"{field}_{x}-0-{x + 32}-32" for field in fields for x in (0, 32)):
            write_tile(root / part, name, labelled=part != "test")
    return root


@pytest.fixture
def model(tmp_path):
    """Its ids are not the official ones."""
    unseen = {name: (255, 0, 255, level) for level, name in enumerate(CLASSES) if name not in NIR_LEVELS}
    colours = {name: (100, 100, 100, level) for name, level in NIR_LEVELS.items()} | unseen
    return colour_model(tmp_path / "m.agriseg", colours, BANDS, gsd_m=0.1)


def test_inspect_sees_the_official_classes_and_only_the_pixels_that_count(root, cli):
    seen = json.loads(cli("inspect", root, "--json")[1])
    assert (seen["format"], seen["bands"], seen["gsd_m"]) == ("Agriculture-Vision", list(BANDS), 0.1)
    assert seen["images"] == {"train": 8, "validation": 0, "test": 2}
    assert tuple(seen["classes"]) == CLASSES
    assert {name: c["pixels"] for name, c in seen["classes"].items() if c["pixels"]} == dict.fromkeys(
        NIR_LEVELS, 10 * 8 * 32
    )


def test_the_rarer_of_two_labels_is_trained_on(root):
    labels = whole_labels(open_dataset(root / "val").samples[0])
    assert labels.classes[:, 0].tolist() == [6] * 8 + [8] * 8 + [0] * 8 + [255] * 8


def test_whole_training_fields_are_reserved_and_val_is_not_selected_on(root):
    train, validation = ([region.sample for region in part] for part in split(open_dataset(root.parent)))
    assert (len(train), len(validation)) == (6, 2)
    assert not {sample.group for sample in train} & {sample.group for sample in validation}
    assert all("/train/" in sample.name for sample in train + validation)


@pytest.mark.parametrize("part", ["", "val"])
def test_val_is_scored_by_both_rules(root, model, cli, part):
    scores = json.loads(cli("evaluate", model, root / part, "--json")[1])
    assert (scores["images"], scores["overlap_miou"]) == (2, 1)
    assert scores["miou"] == pytest.approx((1 + 1 / 4 + 8 / 14) / 3)
    assert "Overlap-aware mIoU 100.0%" in cli("evaluate", model, root / part)[1]


@pytest.mark.parametrize("given", ["test", "test/images", "test/images/rgb"])
def test_a_submission_holds_each_tile_under_its_name_with_the_official_ids(root, model, tmp_path, given):
    for _ in range(2):
        agriseg.predict(model, root / given, tmp_path / "submission.zip")
    with ZipFile(tmp_path / "submission.zip") as archive:
        assert archive.namelist() == ["T_0-0-32-32.png", "T_32-0-64-32.png"]
        mask = Image.open(io.BytesIO(archive.read("T_0-0-32-32.png")))
    np.testing.assert_array_equal(mask, SHOWN, strict=True)


def test_other_images_keep_the_models_own_ids_in_a_zip(tmp_path):
    model = colour_model(tmp_path / "m.agriseg", {"background": (0, 0, 0), "water": (0, 0, 255)})
    Image.new("RGB", (32, 32), "blue").save(tmp_path / "pond.png")
    agriseg.predict(model, tmp_path / "pond.png", tmp_path / "out.zip")
    with ZipFile(tmp_path / "out.zip") as archive:
        assert Image.open(io.BytesIO(archive.read("pond.png"))).getextrema() == (1, 1)


def test_a_zip_of_other_tiles_is_not_replaced(root, model, tmp_path):
    agriseg.predict(model, root / "test", tmp_path / "out.zip")
    with pytest.raises(InputError, match="not made from these"):
        agriseg.predict(model, root / "val", tmp_path / "out.zip")
    with pytest.raises(InputError, match="Name one of its parts"):
        agriseg.predict(model, root, tmp_path / "all.zip")


def test_a_submission_for_val_scores_as_its_model(root, model, tmp_path):
    agriseg.predict(model, root / "val", tmp_path / "val.zip")
    shutil.unpack_archive(tmp_path / "val.zip", tmp_path / "masks")
    result = agriseg.evaluate(tmp_path / "masks", root)
    assert (result.miou, result.overlap.miou) == (pytest.approx(agriseg.evaluate(model, root).miou), 1)


def test_the_valid_pixels_of_test_are_not_taken_for_labels(root, model):
    with pytest.raises(InputError, match="no labels"):
        agriseg.evaluate(model, root / "test")


@pytest.mark.parametrize("folder", ["labels/water", "masks", "images/nir"])
def test_a_half_unpacked_dataset_is_refused(root, folder):
    next((root / "train" / folder).iterdir()).unlink()
    with pytest.raises(InputError, match=r"1 file\(s\) are missing"):
        open_dataset(root)


def test_unopened_tiles_are_still_split_and_checked_when_used(root, monkeypatch):
    monkeypatch.setattr("agriseg.datasets.survey._MOST_UNIFORM_READ", 2)
    for band in ("rgb", "nir"):
        save(root / f"train/images/{band}/GT3A_0-0-32-32.jpg", SHOWN[:9])
    dataset = open_dataset(root)
    assert sum(map(len, split(dataset))) == 8
    with pytest.raises(InputError, match="32×9"):
        dataset.samples[-2].open_image()


def test_a_model_trains_on_the_tiles_and_makes_a_submission(root, tmp_path):
    pytest.importorskip("torch")
    result = agriseg.train(root, tmp_path / "new.agriseg", steps=2, pretrained=False)
    assert (result.card.classes, result.card.bands, result.card.gsd_m) == (CLASSES, BANDS, 0.1)
    assert len(agriseg.predict(result.model, root / "test", tmp_path / "out.zip").results) == 2

import shutil

import numpy as np
import pytest
from PIL import Image
from quick_training import CLASSES, write_spots

from agriseg.datasets.checks import class_pixels
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.jobs.batch import no_progress
from agriseg.studies.digests import CACHE, digest_parts
from agriseg.studies.parts import ids_among, open_parts
from agriseg.studies.spec import read_study


def parts_of(data, **keys):
    return open_parts(read_study({"data": data, "classes": CLASSES, "steps": 1, "networks": ["unet"]} | keys))


def names(parts):
    each = parts.training.samples, parts.training.validation, parts.tests["test"].test
    return [{sample.name for sample in part} for part in each]


def move(data, numbers, part):
    for kind in ("images", "masks"):
        (data / part / kind).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            (data / kind / f"{number}.png").rename(data / part / kind / f"{number}.png")


@pytest.fixture
def data(tmp_path):
    return write_spots(tmp_path / "data", 20)


@pytest.mark.parametrize(("keys", "sizes"), [({}, [16, 2, 2]), ({"split": "70/15/15"}, [14, 3, 3])])
def test_shares_deal_every_image_once(data, keys, sizes):
    parts = parts_of(data, **keys)
    assert [len(part) for part in names(parts)] == sizes
    assert len(set.union(*names(parts))) == 20
    assert not parts.training.test


@pytest.mark.parametrize("held", ["val", "test"])
def test_the_only_held_out_part_is_scored_and_never_selects(data, held):
    move(data, range(15), "train")
    move(data, range(15, 20), held)
    _, validation, test = names(parts_of(data))
    assert validation and all(name.startswith("train/") for name in validation)
    assert test == {f"{held}/images/{number}.png" for number in range(15, 20)}


def test_copies_of_test_images_neither_train_nor_select(data):
    for part, numbers in {"train": range(12), "val": range(12, 16), "test": range(16, 20)}.items():
        move(data, numbers, part)
    for kind in ("images", "masks"):
        shutil.copy(data / "test" / kind / "16.png", data / "train" / kind / "a.png")
        shutil.copy(data / "test" / kind / "17.png", data / "val" / kind / "b.png")
    assert [len(part) for part in names(parts_of(data))] == [12, 4, 4]


def test_an_extra_test_set_loses_what_was_trained_on(data, tmp_path):
    move(data, range(16), "train")
    move(data, range(16, 20), "test")
    parts = parts_of(data, tests=[{"name": "more", "data": write_spots(tmp_path / "more", 23)}])
    assert len(parts.tests["more"].test) == 7
    assert "Left out of more" in parts.notes[-1]


def test_an_extra_test_sets_classes_match_by_name(data, tmp_path):
    more = {"name": "more", "data": write_spots(tmp_path / "more", 22)}
    parts = parts_of(data, tests=[more | {"classes": ["Spot", "ground"]}])
    assert ids_among(CLASSES, parts.tests["more"]) == [1, 0]
    with pytest.raises(InputError, match="the study has no class grape"):
        parts_of(data, tests=[more | {"classes": ["ground", "grape"]}])


def test_a_mosaic_gives_blocks_to_validation(tmp_path):
    random = np.random.default_rng(0)
    for part in ("train", "test"):
        mask = np.kron(random.random((3, 40)) < 0.3, np.ones((64, 64))).astype(np.uint8)
        for kind, picture in {"images": np.dstack([50 + 99 * mask] * 3), "masks": mask}.items():
            (tmp_path / part / kind).mkdir(parents=True)
            Image.fromarray(picture).save(tmp_path / part / kind / f"{part}-flight.png")
    training = parts_of(tmp_path, gsd="2cm").training
    whole = Window(0, 0, *mask.shape)
    learned, held = (sample.read_labels(whole).classes != 255 for sample in training.every_sample)
    assert (learned ^ held).all()
    assert class_pixels(training, training.validation).sum() == held.sum() == 192 * 512


def test_a_given_split_must_exist(data):
    with pytest.raises(InputError, match="no test or val part"):
        parts_of(data, split="given")


def test_digests_follow_the_contents_alone(data, tmp_path):
    move(data, range(16), "train")
    move(data, range(16, 20), "test")

    def digests(folder):
        found = digest_parts(parts_of(folder), tmp_path, no_progress)
        found.save(tmp_path / CACHE)
        return found.training, found.tests["test"]

    def change_a_pixel(path):
        picture = np.array(Image.open(path))
        picture[0, 0] ^= 1
        Image.fromarray(picture).save(path)

    first = digests(data)
    moved = shutil.copytree(data, tmp_path / "moved", copy_function=shutil.copy)
    (moved / "Thumbs.db").write_bytes(b"")
    assert digests(moved) == first
    change_a_pixel(moved / "test" / "masks" / "17.png")
    second = digests(moved)
    assert (second[0] == first[0], second[1] == first[1]) == (True, False)
    change_a_pixel(moved / "train" / "images" / "3.png")
    third = digests(moved)
    assert (third[0] == second[0], third[1] == second[1]) == (False, True)

import json

import numpy as np
import pytest
from label_scenes import CLASSES, MASK, labelme_file, picture, save, save_raster, write

import agriseg
from agriseg.errors import InputError

FIRST = np.uint8([[0] * 5 + [1] * 5] * 5)
SECOND = np.uint8([[0] * 4 + [1] * 6] * 5)


@pytest.mark.parametrize("scale", [1, 255])
def test_two_folders_of_masks_give_iou_and_kappa(tmp_path, cli, scale):
    write(tmp_path, {"one/a.png": FIRST, "one/b.png": FIRST, "two/a_mask.png": SECOND * np.uint8(scale)})
    status, out, _ = cli("evaluate", tmp_path / "two", tmp_path / "one", "--classes", "soil,leaf", "--json")
    scores = json.loads(out)
    assert (status, scores["images"], scores["kappa"]) == (0, 1, pytest.approx(0.8))
    assert scores["iou"] == pytest.approx({"soil": 4 / 5, "leaf": 5 / 6})
    assert "b.png" in scores["notes"][0]


def test_two_single_masks_are_a_pair_and_nodata_is_left_out(tmp_path):
    unsure = np.where(FIRST == SECOND, SECOND, 255).astype(np.uint8)
    result = agriseg.evaluate(save_raster(tmp_path / "classes.tif", unsure), save(tmp_path / "x.png", FIRST))
    assert result.confusion.matrix.tolist() == [[20, 0], [0, 25]]


@pytest.mark.parametrize(
    ("files", "given"),
    [
        ({"a.png": MASK}, ""),
        ({"images/a.png": picture(), "masks/a.png": MASK}, ""),
        ({"a.json": labelme_file()}, ""),
        ({"a.json": labelme_file()}, "a.json"),
    ],
)
def test_labellings_in_different_formats_agree(tmp_path, files, given):
    data = write(tmp_path / "data", {"images/a.png": picture(), "a.json": labelme_file()})
    result = agriseg.evaluate(write(tmp_path / "second", files) / given, data)
    assert (result.iou, result.confusion.kappa) == (dict.fromkeys(CLASSES, 1), 1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": FIRST[:3]}, "10×3 px"),
        ({"b.png": FIRST}, "same name"),
        ({"a.png": "cut"}, "cannot be read"),
        ({"a.png": FIRST + SECOND}, "class"),
        ({"notes.md": "none"}, "no labels"),
    ],
)
def test_what_cannot_be_compared_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        agriseg.evaluate(write(tmp_path / "two", files), write(tmp_path / "one", {"a.png": FIRST}))

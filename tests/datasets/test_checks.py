import json

import numpy as np
import pytest
from fakes import colour_model
from label_scenes import COLOURS, FORMATS, MASK, picture, save, save_raster, whole_labels, write
from PIL import Image, ImageOps

from agriseg.datasets.checks import check, require_trainable
from agriseg.datasets.open import open_dataset, read_dataset
from agriseg.errors import InputError

SQUARE = MASK[:, 8:56]


def rotated_photo(root, orientation, stored_mask, label_upright):
    """Save a photo of a mask with an EXIF orientation, and give the mask as a viewer would turn it."""
    exif = Image.Exif()
    exif[274] = orientation
    save(root / "images/a.jpg", COLOURS[stored_mask] // 2 + picture(shape=stored_mask.shape) // 8, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(save(root / ".m.png", stored_mask, exif=exif))))
    save(root / "masks/a.png", upright if label_upright else stored_mask)
    return upright


@pytest.mark.parametrize("orientation", range(2, 9))
def test_labels_of_the_upright_photo_are_accepted_and_flagged(tmp_path, orientation):
    upright = rotated_photo(tmp_path, orientation, SQUARE, label_upright=True)
    dataset = open_dataset(tmp_path)
    np.testing.assert_array_equal(whole_labels(dataset.samples[0]).classes, upright)
    assert "EXIF rotation" in require_trainable(dataset)[0]


@pytest.mark.parametrize(
    ("orientation", "mask"), [(6, MASK), (3, MASK), *((o, SQUARE) for o in (2, 5, 6, 7, 8))]
)
def test_labels_of_the_stored_pixels_stop_training(tmp_path, orientation, mask):
    rotated_photo(tmp_path, orientation, mask, label_upright=False)
    with pytest.raises(InputError, match=r"a\.jpg.*EXIF"):
        require_trainable(open_dataset(tmp_path))


def test_one_class_stops_training(tmp_path):
    write(tmp_path, {"images/a.png": picture(), "masks/a.png": 0 * MASK})
    with pytest.raises(InputError, match="only class_0 is labelled"):
        require_trainable(open_dataset(tmp_path))


def test_masks_saved_as_0_1_and_as_0_255_are_not_mixed(tmp_path):
    for seed, white in enumerate([1, 255, 255]):
        write(
            tmp_path, {f"images/{seed}.png": picture(seed), f"masks/{seed}.png": np.uint8(MASK > 0) * white}
        )
    with pytest.raises(InputError, match="255 may be"):
        open_dataset(tmp_path)


def test_different_seedlings_on_one_photo_stand_are_not_copies(tmp_path):
    for index, name in enumerate(["train", "val"]):
        mask, photo = 0 * MASK, picture()
        mask[10:13, 10 + 20 * index : 13 + 20 * index] = 1
        photo[mask > 0] = 0, 200, 0
        write(tmp_path / name, {"images/a.png": photo, "masks/a.png": mask})
    assert check(open_dataset(tmp_path)) == []


@pytest.fixture
def messy(tmp_path):
    return write(
        tmp_path / "data",
        {
            "classes.txt": "soil\n<b>crop</b>\nweed",
            **{"train/images/a.png": picture(), "train/masks/a.png": MASK},
            **{"train/images/small.png": picture(1), "train/masks/small.png": MASK[:9]},
            **{"train/images/lonely.png": picture(2), "train/masks/orphan.png": MASK},
            **{"val/images/z.png": picture()[:, ::-1], "val/masks/z.png": MASK[:, ::-1]},
        },
    )


def test_every_finding_is_listed_with_whether_it_spoils(messy):
    assert [(finding.kind, finding.spoils) for finding in check(read_dataset(messy))] == [
        ("size_mismatch", True),
        ("unpaired", False),
        ("unpaired", False),
        ("duplicate_across_splits", False),
    ]


def test_inspect_shows_a_datasets_shares_findings_and_overlays(cli, messy, tmp_path):
    status, out, _ = cli("inspect", messy, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert status == 0
    assert all(name in out and name in page for name in ("small.png", "lonely.png", "orphan.png", "z.png"))
    assert page.count("data:image/jpeg") == 2
    assert "<b>crop" not in page
    weed = json.loads(cli("inspect", messy, "--json")[1])["classes"]["weed"]
    assert weed == {"pixels": 2 * (MASK == 2).sum(), "share": pytest.approx((MASK == 2).mean())}


@pytest.mark.parametrize("file", ["annotations/all.json", "data.yaml"])
def test_inspect_takes_a_datasets_main_file(cli, tmp_path, file):
    write(tmp_path, FORMATS["YOLO" if "yaml" in file else "COCO"])
    assert json.loads(cli("inspect", tmp_path / file, "--json")[1])["images"]["train"] == 1


def test_inspect_shows_rasters_and_models(cli, tmp_path):
    raster = save_raster(tmp_path / "flights/field.tif", picture())
    facts = json.loads(cli("inspect", raster, "--json")[1])
    assert (facts["bands"], facts["valid_pixels"]) == (["red", "green", "blue"], MASK.size)
    assert facts["valid_area_ha"] == pytest.approx(MASK.size * 0.01 / 10_000)
    assert json.loads(cli("inspect", raster.parent, "--json")[1]) == [facts]
    model = colour_model(tmp_path / "m.agriseg", {"soil": (0, 0, 0), "crop": (0, 255, 0)})
    assert "classes: soil, crop" in cli("inspect", model)[1]
    assert cli("inspect", tmp_path / "absent")[0] == 2


def test_inspect_replaces_only_its_own_page(cli, messy, tmp_path):
    assert [cli("inspect", messy, "-o", tmp_path)[0] for _ in range(2)] == [0, 0]
    report = save(tmp_path / "report.html", "measure's")
    assert (cli("inspect", messy, "-o", tmp_path)[0], report.read_text()) == (2, "measure's")


def test_images_with_no_outline_are_listed(tmp_path):
    write(tmp_path, FORMATS["YOLO"] | {"images/b.png": picture(1), "labels/b.txt": ""})
    assert require_trainable(open_dataset(tmp_path)) == [
        "1 image(s) have no outline, and count as all background: labels/b.txt."
    ]


def test_a_plant_in_two_of_the_datasets_own_parts_is_listed(tmp_path):
    for seed, name in enumerate(["train/plant1_day1", "train/plant2_day1", "val/plant1_day2"]):
        write(tmp_path, {f"{name}.png": picture(seed), f"{name}_mask.png": MASK})
    (finding,) = check(open_dataset(tmp_path))
    assert "flatters the scores: plant1." in finding.message


def test_a_tile_with_unnamed_bands_is_named(tmp_path):
    write(tmp_path, {"images/a.tif": picture()[..., 0], "masks/a.png": MASK})
    with pytest.raises(InputError, match=r"a\.tif: .*--bands"):
        open_dataset(tmp_path)

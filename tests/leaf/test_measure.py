import csv
import os
import re
import sys
from urllib.parse import unquote

import numpy as np
import pytest
from fakes import colour_model
from leaf_drawings import ellipse, leaf_model, paint, paper
from PIL import ExifTags, Image

from agriseg import InputError, measure_leaves

LEAF_PX = np.pi * 90 * 50
ONE_LEAF = paint(paper(300, 400), ellipse((150, 120), (90, 50)))
TWO_LEAVES = paint(ONE_LEAF.copy(), ellipse((380, 220), (70, 50)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return leaf_model(tmp_path_factory.mktemp("model") / "leaf.agriseg")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, rgb=ONE_LEAF, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, quality=95, **settings)
    return path


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_folder_gives_tables_masks_and_a_report(cli, tmp_path, model):
    save(tmp_path / "in/a/leaf.JPG")
    save(tmp_path / "in/b/leaf.png", TWO_LEAVES)
    save(tmp_path / "in/b/leaf.webp", paper(300, 400))
    assert cli("measure", "in", "-o", "out", "-m", model, "--dpi", 254)[0] == 0
    leaves = rows(tmp_path / "out/leaves.csv")
    assert [(row["photo"], row["leaf"], row["flags"]) for row in leaves] == [
        ("a/leaf.JPG", "1", ""),
        ("b/leaf.png", "1", ""),
        ("b/leaf.png", "2", "cut"),
    ]
    assert float(leaves[0]["area_cm2"]) == pytest.approx(LEAF_PX / 100**2, rel=0.005)
    for row in leaves:
        with Image.open(tmp_path / "out" / row["mask"]) as mask:
            assert (mask.mode, mask.size) == ("I;16", (400, 300))
            assert (np.asarray(mask) == int(row["leaf"])).sum() == int(row["area_px"])
    photos = rows(tmp_path / "out/photos.csv")
    assert [(row["leaf_count"], row["whole_leaf_count"]) for row in photos] == [
        ("1", "1"),
        ("2", "1"),
        ("0", "0"),
    ]
    assert int(photos[1]["projected_area_px"]) == int(leaves[1]["area_px"]) + int(leaves[2]["area_px"])
    assert photos[2]["projected_area_cm2"] == "0"
    shown = re.findall(r"<figcaption><b>(.*?)</b>", (tmp_path / "out/report.html").read_text("utf-8"))
    assert shown == ["b/leaf.png", "b/leaf.webp", "a/leaf.JPG"]


def test_a_turned_photo_has_an_upright_mask_its_time_and_no_scale_from_its_dpi_tag(tmp_path, model):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:17 09:30:00"
    measure_leaves(
        save(tmp_path / "phone.jpg", np.rot90(ONE_LEAF), exif=exif, dpi=(72, 72)), "out", model=model
    )
    (row,) = rows(tmp_path / "out/leaves.csv")
    assert (row["taken"], row["area_cm2"], row["scale_source"]) == ("2024-05-17T09:30:00", "", "")
    assert "no scale" in row["no_scale_reason"]
    assert np.asarray(Image.open(tmp_path / "out/masks/phone.png"))[120, 150] == 1


def test_target_keeps_one_leaf(tmp_path, model):
    measured = measure_leaves(save(tmp_path / "two.png", TWO_LEAVES), "out", model=model, target=True)
    assert [leaf.area_px for leaf in measured.leaves] == [pytest.approx(LEAF_PX, rel=0.005)]
    assert np.asarray(Image.open(tmp_path / "out/masks/two.png")).sum() == measured.leaves[0].area_px


def test_one_bad_file_does_not_stop_the_batch(cli, tmp_path, model):
    good = save(tmp_path / "in/good.jpg")
    (tmp_path / "in/cut.jpg").write_bytes(good.read_bytes()[:2000])
    status, _, errors = cli("measure", "in", "-o", "out", "-m", model)
    assert status == 1
    assert "cut.jpg" in errors
    assert [row["photo"] for row in rows(tmp_path / "out/leaves.csv")] == ["good.jpg"]
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "cut.jpg" in report
    assert str(tmp_path) not in report


@pytest.mark.parametrize("photos", [["absent.jpg"], ["absent.jpg", "gone.jpg"]])
def test_nothing_is_written_if_no_photo_can_be_read(cli, tmp_path, model, photos):
    status, _, errors = cli("measure", *photos, "-o", "out", "-m", model)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert all(photo in errors for photo in photos)


def test_a_model_that_needs_infrared_is_refused(tmp_path):
    field = colour_model(tmp_path / "field.agriseg", {"soil": (0, 0), "crop": (9, 9)}, bands=("nir", "red"))
    with pytest.raises(InputError, match="more bands"):
        measure_leaves(save(tmp_path / "leaf.png"), "out", model=field)


def test_results_of_other_photos_are_never_replaced(tmp_path, model):
    measure_leaves(save(tmp_path / "monday/leaf.png"), "out", model=model)
    before = contents(tmp_path / "out")
    with pytest.raises(InputError, match="other photo"):
        measure_leaves(save(tmp_path / "tuesday/leaf.png", TWO_LEAVES), "out", model=model)
    assert contents(tmp_path / "out") == before
    measure_leaves(["monday", "tuesday"], "out", model=model)
    assert set(contents(tmp_path / "out/masks")) == {
        tmp_path / f"out/masks/{day}/leaf.png" for day in ("monday", "tuesday")
    }


def test_a_datasets_own_masks_are_never_replaced(tmp_path, model):
    save(tmp_path / "data/masks/leaf.png")
    with pytest.raises(InputError, match="not made by measure"):
        measure_leaves(save(tmp_path / "data/images/leaf.png"), "data", model=model)


def test_results_kept_among_the_photos_are_not_measured_again(tmp_path, model):
    save(tmp_path / "leaf.png")
    for output in (".", ".", "second", "third"):
        assert [photo.photo for photo in measure_leaves(".", output, model=model).photos] == ["leaf.png"]


def test_file_names_stay_text(tmp_path, model):
    name = "=1+1 & 50% #2 'blatt' größe.png"
    measured = measure_leaves(save(tmp_path / name), "out", model=model)
    assert rows(measured.table)[0]["photo"] == f"'{name}"
    report = measured.report.read_text("utf-8")
    assert "=1+1 &amp; 50% #2 &#39;blatt&#39; größe.png" in report
    assert (tmp_path / "out" / unquote(re.search(r'<img src="(.*?)"', report)[1])).is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_in_an_old_encoding_does_not_spoil_the_run(tmp_path, model):
    measured = measure_leaves(save(tmp_path / os.fsdecode(b"gr\xfcn.png")), "out", model=model)
    assert 'src="previews/gr%FCn.jpg"' in measured.report.read_text("utf-8")

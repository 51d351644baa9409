import csv
import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from unittest.mock import Mock

import numpy as np
import pytest
from leaf_drawings import BROWN, PAPER, ellipse, leaf_model, paint, paper
from PIL import Image

from agriseg import InputError, measure_leaves
from agriseg.datasets.open import open_dataset
from agriseg.imagery.pixels import NODATA, Window
from agriseg.leaf import results
from agriseg.leaf.corrections import edits
from agriseg.leaf.corrections.album import Album, Settings
from agriseg.leaf.corrections.clicks import leaves_at
from agriseg.leaf.corrections.labels import Ruler
from agriseg.leaf.corrections.lessons import lessons
from agriseg.leaf.corrections.patches import numbers_of

SHAPE = (600, 800)
WHOLE = Window(0, 0, *SHAPE)
SETTINGS = Settings(model="green.agriseg", px_per_cm=50)
ACROSS_SECOND = np.array([[560.0, 40], [560, 300]])
SQUARE = np.array([[100.0, 420], [200, 420], [200, 520], [100, 520]])


def scene(shift=0):
    """A leaf with a hole and a lesion, a plain one, and one that the frame cuts."""
    rgb = paint(paper(), ellipse((200 + shift, 180), (130, 90)))
    paint(rgb, ellipse((170 + shift, 180), (25, 25)), PAPER)
    paint(rgb, ellipse((260 + shift, 180), (22, 22)), BROWN)
    paint(rgb, ellipse((560, 180), (120, 70)))
    return paint(rgb, ellipse((760, 480), (100, 60)))


@pytest.fixture
def album(tmp_path):
    leaf_model(tmp_path / "green.agriseg")
    (tmp_path / "photos").mkdir()
    Image.fromarray(scene()).save(tmp_path / "photos/a.png")
    made = tmp_path / "results"
    album = Album(tmp_path, tmp_path / "photos", made / "labels", made / "leaves", made)
    album.measure(SETTINGS)
    return album


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def areas(editor):
    return [row.area_px for row in editor.rows()]


def labels_for_train(album):
    data = open_dataset(album.folder, labels=album.labels, instances=True)
    assert data.classes == ("background", "leaf")
    return data.samples[0].read_labels(WHOLE)


def test_photos_added_one_by_one_give_the_table_of_one_run(album, tmp_path):
    (album.folder / "later").mkdir()
    Image.fromarray(scene(20)).save(album.folder / "later/a.png")
    untouched = (album.output / "masks/a.png").stat().st_mtime_ns
    album.measure(SETTINGS)
    direct = measure_leaves(album.folder, tmp_path / "direct", model=tmp_path / "green.agriseg", px_per_cm=50)
    assert table(album.table) == table(direct.table)
    assert all((album.output / row["mask"]).exists() for row in table(album.table))
    assert (album.output / "masks/a.png").stat().st_mtime_ns == untouched


def test_two_who_ask_for_the_tables_at_once_have_them_written_once(album, monkeypatch):
    rows, write_report, both_writing = table(album.table), results.write_report, threading.Barrier(2)

    def wait_for_the_other(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_writing.wait(0.5)
        write_report(*arguments)

    monkeypatch.setattr(results, "write_report", Mock(side_effect=wait_for_the_other))
    album.table.unlink()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(Album.require_tables, [album, album]))
    assert results.write_report.call_count == 1
    assert table(album.table) == rows


def test_saved_outlines_give_the_figures_of_measure(album):
    measured = album.entry("a.png").measured.leaves
    assert (
        measured[0].eaten_share > 0.04 and measured[0].lesion_share > 0.02 and measured[2].flags == ("cut",)
    )
    album.edit("a.png").set_checked(True)
    for row, expected in zip(album.edit("a.png").rows(), measured, strict=True):
        for name, value in asdict(expected).items():
            is_sampled = name.startswith(("mean_", "centre_", "lesion_"))
            tolerance = 0.05 if is_sampled else 1e-6
            assert getattr(row, name) == (pytest.approx(value, tolerance) if type(value) is float else value)


def test_train_reads_a_checked_photo_pixel_for_pixel(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.split(editor.leaves, ACROSS_SECOND))
    editor.set_checked(True)
    album.measure(SETTINGS)
    for labels in (
        labels_for_train(album),
        lessons(album).samples[0].read_labels(WHOLE),
    ):
        np.testing.assert_array_equal(labels.instances, numbers_of(editor.leaves, SHAPE))
        assert labels.classes[180, 170] == 0 and labels.classes.sum() == sum(areas(editor))


def test_an_unchecked_photo_teaches_only_what_was_drawn(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.add(edits.delete(editor.leaves, 2), edits.enclosed(SQUARE, SHAPE)))
    classes = labels_for_train(album).classes
    assert (classes == 1).sum() == 100 * 100 and set(np.unique(classes)) == {1, NODATA}
    album.measure(SETTINGS)
    with pytest.raises(InputError, match="No photo is checked"):
        lessons(album)


def test_only_checked_photos_are_held_out(album):
    for number in range(1, 4):
        Image.fromarray(scene(20 * number)).save(album.folder / f"b{number}.png")
    album.measure(SETTINGS)
    for name in ("a.png", "b2.png", "b3.png"):
        album.edit(name).set_checked(True)
    album.edit("b1.png").set_checked(False)
    album.measure(SETTINGS)
    data = lessons(album)
    assert [sample.name for sample in data.validation] == ["b2.png"] and len(data.samples) == 3


def test_split_loses_no_pixel_and_merge_undoes_it(album):
    editor = album.edit("a.png")
    before = areas(editor)
    editor.set_leaves(edits.split(editor.leaves, ACROSS_SECOND))
    assert sum(areas(editor)[1:3]) == before[1] and areas(editor)[1] == pytest.approx(before[1] / 2, rel=0.02)
    editor.set_leaves(edits.merge(editor.leaves, 3, 2))
    assert areas(editor) == before and editor.rows()[1].flags == ()
    with pytest.raises(InputError, match="right across"):
        edits.split(editor.leaves, np.array([[560.0, 40], [560, 180]]))


def test_a_line_between_the_parts_of_a_leaf_parts_them(album):
    leaves = album.edit("a.png").leaves
    parted = edits.split(edits.merge(leaves, 1, 2), np.array([[385.0, 40], [385, 320]]))
    assert [leaf.area_px for leaf in parted] == [leaf.area_px for leaf in leaves]


def test_a_redrawn_leaf_takes_its_place_and_leaves_no_rim(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.add(editor.leaves, edits.enclosed(ellipse((561, 180), (117, 67)), SHAPE)))
    assert len(areas(editor)) == 3 and areas(editor)[1] == pytest.approx(np.pi * 117 * 67, rel=0.002)


def test_a_leaf_added_over_another_hides_it_but_does_not_vouch_for_it(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.add(editor.leaves, edits.enclosed(ellipse((560, 270), (70, 70)), SHAPE)))
    assert [row.flags for row in editor.rows()] == [(), ("hidden",), ("cut",), ()]
    assert (labels_for_train(album).classes == 1).sum() == areas(editor)[3]


def test_an_erased_opening_is_a_hole_unless_a_leaf_fills_it(album):
    editor, opening = album.edit("a.png"), edits.enclosed(ellipse((560, 180), (30, 30)), SHAPE)
    found, area_px = editor.leaves, areas(editor)[1]
    for change, filled_px in ((edits.erase, area_px), (edits.add, area_px - opening.area_px)):
        editor.set_leaves(change(found, opening))
        assert (areas(editor)[1], editor.rows()[1].filled_area_px) == (area_px - opening.area_px, filled_px)


def test_corrections_outlive_a_new_scale_and_reach_every_file(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.add(edits.delete(editor.leaves, 1), edits.enclosed(SQUARE, SHAPE)))
    assert not album.contents().entries
    album.measure(SETTINGS.model_copy(update={"px_per_cm": 25}))
    assert [row["leaf"] for row in table(album.table)] == ["1", "2", "3"]
    assert float(table(album.table)[2]["area_cm2"]) == 16
    assert (np.asarray(Image.open(album.output / "masks/a.png")) == 3).sum() == 100 * 100


def test_a_ruler_scales_its_photo_and_leaves_the_outlines_to_the_model(album):
    album.edit("a.png").set_ruler(Ruler((10, 10), (70, 90), 2.5))
    editor = album.edit("a.png")
    assert editor.corrections.leaves is None and editor.rows()[0].scale_source == "ruler:2.5cm"
    assert editor.rows()[0].area_cm2 == pytest.approx(areas(editor)[0] / 40**2)
    for end, length_cm in (((12, 10), 5), ((90, 90), 0), ((90, 90), float("nan"))):
        with pytest.raises(InputError):
            Ruler((10, 10), end, length_cm)


def test_undo_goes_back_step_by_step_after_reopening(album):
    editor = album.edit("a.png")
    states = []
    for _ in range(3):
        states.append(areas(editor))
        editor.set_leaves(edits.delete(editor.leaves, 1))
    assert areas(album.edit("a.png")) == []
    for state in reversed(states):
        editor = album.edit("a.png")
        editor.undo()
        assert areas(editor) == state
    assert not editor.labels.history.can_undo and not editor.labels.path.exists()


def test_undo_measures_no_leaf_again_that_it_left_alone(album, monkeypatch):
    editor = album.edit("a.png")
    editor.set_checked(True)
    editor.set_leaves(edits.delete(editor.leaves, 1))
    editor.rows()
    editor.undo()
    monkeypatch.setattr(editor, "_measure", measure := Mock(wraps=editor._measure))
    assert editor.rows() == album.edit("a.png").rows()
    assert measure.call_count == 1


def test_grouping_two_shapes_in_labelme_keeps_every_leafs_flags(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.mark_hidden(edits.split(editor.leaves, ACROSS_SECOND), 1, True))
    content = json.loads(editor.labels.path.read_bytes())
    for half in content["shapes"][2:4]:
        half["group_id"] = 1
    editor.labels.path.write_text(json.dumps(content))
    leaves = album.edit("a.png").leaves
    assert [leaf.by_model for leaf in leaves] == [True, False, True] and leaves[0].flags == {"hidden"}


def test_a_file_from_labelme_is_used_and_kept(album):
    note = {"label": "petiole", "points": [[5, 5]], "shape_type": "point"}
    shapes = [{"label": "leaf", "points": SQUARE.tolist(), "description": "mine"}, note]
    own = json.dumps({"shapes": shapes, "imageHeight": 600, "imageWidth": 800, "site": "north"})
    album.labels.mkdir()
    for folder in (album.labels, album.folder):
        (folder / "a.json").write_text(own)
    editor = album.edit("a.png")
    assert areas(editor) == [100 * 100] and editor.corrections.is_checked
    editor.set_leaves(())
    editor.set_checked(False)
    saved = json.loads((album.labels / "a.json").read_text())
    assert note in saved["shapes"] and saved["site"] == "north"
    assert [copy.read_text() for copy in (*album.labels.glob("*.kept-*"), album.folder / "a.json")] == [
        own
    ] * 2


@pytest.mark.parametrize("content", ["{", "[]", '{"shapes": [], "imageHeight": 5, "imageWidth": 5}'])
def test_unusable_labels_take_their_photo_out_of_the_table(album, content):
    album.labels.mkdir()
    (album.labels / "a.json").write_text(content)
    album.measure(SETTINGS)
    assert "a.json" in album.entry("a.png").failure and table(album.table) == []
    (album.labels / "a.json").unlink()
    album.measure(SETTINGS)
    assert len(table(album.table)) == 3


def test_namesakes_keep_their_own_labels(album):
    album.edit("a.png").set_leaves(())
    Image.fromarray(scene()).save(album.folder / "a.bmp")
    editor = album.edit("a.bmp")
    editor.set_leaves(edits.delete(editor.leaves, 1))
    album.measure(SETTINGS)
    assert [row["photo"] for row in table(album.table)] == ["a.bmp"] * 2


def test_a_bad_photo_is_listed_and_a_removed_one_is_forgotten(album):
    (album.folder / "bad.jpg").write_text("no photo")
    album.measure(SETTINGS)
    assert "not a readable" in album.entry("bad.jpg").failure and len(table(album.table)) == 3
    (album.folder / "a.png").unlink()
    album.measure(SETTINGS)
    assert table(album.table) == []


def test_a_coarse_mask_of_a_click_gets_the_true_edge_and_its_hole(album):
    editor = album.edit("a.png")
    rows, cols = np.indices((256, 256)) * np.reshape(SHAPE, (2, 1, 1)) / 256
    too_large = 20 * (1 - np.hypot((cols - 200) / 134, (rows - 180) / 94))
    logits = np.float32([np.full((256, 256), 9), too_large, too_large])
    (leaf,) = leaves_at(editor.pyramid, (220, 140), logits, np.float32([1, 0.9, 0.8]))
    assert leaf.area_px == pytest.approx(np.pi * (130 * 90 - 25**2), rel=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_spoils_only_its_own_photo(album):
    Image.fromarray(scene()).save(album.folder / os.fsdecode(b"f\xe8ve.png"))
    album.measure(SETTINGS)
    assert "Rename it" in album.contents().entries[1].failure and len(table(album.table)) == 3


def test_any_scribble_is_refused_or_survives_the_round_trip(album):
    editor, random = album.edit("a.png"), np.random.default_rng(0)
    for turn in range(30):
        points = random.uniform((-20, -20), (820, 620)) + random.normal(0, (3, 40, 200, 90)[turn % 4], (5, 2))
        with suppress(InputError):
            change = (edits.add, edits.erase, None)[turn % 3]
            shape = edits.enclosed(points, SHAPE) if change else points
            editor.set_leaves((change or edits.split)(editor.leaves, shape))
        assert sum(areas(editor)) == np.count_nonzero(numbers_of(editor.leaves, SHAPE))
    assert len(editor.rows()) > 3 and album.edit("a.png").rows() == editor.rows()


def test_a_speck_drawn_in_labelme_is_no_leaf(album):
    shapes = [{"label": "leaf", "points": (SQUARE * size).tolist()} for size in (1, 0.01)]
    album.labels.mkdir()
    (album.labels / "a.json").write_text(
        json.dumps({"shapes": shapes, "imageHeight": 600, "imageWidth": 800})
    )
    assert areas(album.edit("a.png")) == [100 * 100]


def test_corrections_fit_a_recompressed_photo_but_not_another_by_its_name(album):
    editor = album.edit("a.png")
    editor.set_leaves(edits.delete(editor.leaves, 1))
    saved = editor.labels.path.read_bytes()
    Image.fromarray(scene()).save(album.folder / "a.png", "JPEG", quality=60)
    assert areas(album.edit("a.png")) == areas(editor)
    Image.fromarray(scene(10)).save(album.folder / "a.png")
    album.measure(SETTINGS)
    assert "another photo" in album.entry("a.png").failure and table(album.table) == []
    assert editor.labels.path.read_bytes() == saved


@pytest.mark.parametrize("change", ["photo", "labels"])
def test_there_is_no_table_while_it_would_lack_a_photo(album, change):
    if change == "photo":
        Image.fromarray(scene(20)).save(album.folder / "b.png")
    else:
        album.edit("a.png").set_checked(True)
        with pytest.raises(InputError, match="Measure them first"):
            lessons(album)
    with pytest.raises(InputError, match="Measure them first"):
        album.require_tables()
    assert not list(album.output.glob("*.csv"))
    album.measure(SETTINGS)
    album.require_tables()
    assert len(table(album.table)) == (6 if change == "photo" else 3)


@pytest.mark.parametrize("folder", ["masks", "previews"])
def test_deleted_pictures_are_made_again_with_their_corrections(album, folder):
    editor = album.edit("a.png")
    editor.set_leaves(edits.delete(editor.leaves, 1))
    album.measure(SETTINGS)
    before = {file: file.read_bytes() for file in [album.table, *(album.output / folder).iterdir()]}
    shutil.rmtree(album.output / folder)
    with pytest.raises(InputError, match="Measure them first"):
        album.require_tables()
    album.measure(SETTINGS)
    assert {file: file.read_bytes() for file in before} == before

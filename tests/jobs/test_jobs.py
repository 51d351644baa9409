import os
import threading
from concurrent.futures import Future
from pathlib import Path

import pytest
from batches import field, field_model, photos
from leaf_drawings import leaf_model

from agriseg import map_field, measure_leaves, predict
from agriseg.errors import InputError
from agriseg.jobs.batch import find_inputs, in_threads, run_batch
from agriseg.jobs.outputs import remove_unfinished, scratch_near, whole

OLD = {"a": "old", "b": "old", "dropped": "old", "mine": "mine"}


def fill(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def rerun(folder):
    with whole(folder, ["dropped"]) as draft:
        fill(draft, {"a": "new", "b": "new"})


def test_a_rerun_leaves_the_users_folder_where_it_is(tmp_path):
    fill(tmp_path / "out", OLD)
    before = (tmp_path / "out").stat()
    rerun(tmp_path / "out")
    assert contents(tmp_path / "out") == {"a": "new", "b": "new", "mine": "mine"}
    assert (tmp_path / "out").stat().st_ino == before.st_ino
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("failing", range(5))
def test_a_file_that_cannot_be_moved_leaves_the_old_result_whole(tmp_path, monkeypatch, failing, error):
    fill(tmp_path / "out", OLD)
    rename, calls = Path.rename, iter(range(99))

    def flaky(source, target):
        if next(calls) == failing:
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(error):
        rerun(tmp_path / "out")
    assert contents(tmp_path / "out") == OLD
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_batch_goes_on_and_names_each_input_that_failed():
    errors = {
        "a.tif": InputError("a.tif: bad"),
        "b.tif": InputError("plots.kml: far"),
        "c.tif": OSError("busy"),
    }

    def work(item):
        if item.path.name in errors:
            raise errors[item.path.name]
        return item.path.name

    batch = run_batch(work, find_inputs([*errors, "d.tif"], [".tif"]))
    assert batch.results == ["d.tif"]
    assert [each.message for each in batch.failures] == ["a.tif: bad", "b.tif: plots.kml: far", "c.tif: busy"]


@pytest.mark.parametrize(
    "names",
    [
        {"may/a.tif": "may/a", "june/a.tif": "june/a"},
        {"a.jpg": "a.jpg", "A.png": "A.png", "a.jpg.tif": "a.jpg.tif", "b.tif": "b"},
        {"north .tif": "north .tif", "south..tif": "south..tif", "...tif": "...tif"},
    ],
)
def test_each_result_has_a_name_of_its_own_that_windows_allows(names):
    assert [str(item.name) for item in find_inputs(names, [])] == list(names.values())


def test_hidden_files_and_earlier_results_are_no_inputs(tmp_path):
    for name in ("a.TIF", "b/c.tif", "b/notes.txt", "b/._c.tif", ".cache/d.tif", "maps/a/classes.tif"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [str(item.name) for item in find_inputs(tmp_path, [".tif"], tmp_path / "maps")] == ["a", "b/c"]


def test_a_folder_is_drafted_on_its_own_disk(tmp_path):
    """It may be a mounted volume or a home folder, whose parent is another disk or not writable."""
    fill(tmp_path / "out", OLD)
    with whole(tmp_path / "out") as draft:
        draft.mkdir()
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        left = draft.parent
    left.mkdir()
    remove_unfinished(tmp_path / "out")
    assert contents(tmp_path / "out") == OLD


def test_only_the_drafts_of_the_named_results_are_removed(tmp_path):
    left = {}
    for name in "abc":
        with scratch_near(tmp_path / name) as left[name]:
            pass
        left[name].mkdir()
    remove_unfinished(tmp_path / "a", tmp_path / "c")
    assert list(tmp_path.iterdir()) == [left["b"]]


def test_no_result_is_made_in_a_private_folder(tmp_path, monkeypatch):
    """On Windows, a file keeps the permissions of the folder that it was made in."""
    moved, rename, replace = [], os.rename, os.replace

    def noting(move):
        return lambda source, target: (moved.append(Path(source).parent.stat().st_mode), move(source, target))

    monkeypatch.setattr(os, "rename", noting(rename))
    monkeypatch.setattr(os, "replace", noting(replace))
    map_field(field(tmp_path / "a.tif"), tmp_path / "map", model=field_model(tmp_path / "field.agriseg"))
    measure_leaves(
        photos(tmp_path / "photos", 1), tmp_path / "leaves", model=leaf_model(tmp_path / "m.agriseg")
    )
    assert set(moved) == {(tmp_path / "photos").stat().st_mode}


def test_waiting_work_does_not_start_after_ctrl_c(monkeypatch):
    both_busy, given_up, cancel, started = threading.Barrier(3), threading.Event(), Future.cancel, []
    monkeypatch.setattr(Future, "cancel", lambda future: (cancel(future), given_up.set())[0])

    def work(number):
        started.append(number)
        if number < 2:
            both_busy.wait(60)
            given_up.wait(60)

    def items():
        yield from range(3)
        both_busy.wait(60)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, items(), workers=2, ahead=2))
    assert sorted(started) == [0, 1]


@pytest.mark.parametrize("command", ["map", "predict"])
def test_no_thread_outlives_a_stopped_batch(tmp_path, monkeypatch, command):
    """It would go on writing, even into a scratch folder that has been removed."""
    monkeypatch.setattr("agriseg.jobs.side_by_side.core_count", lambda: 2)
    files = [field(tmp_path / f"{number}.tif") for number in range(4)]
    model, before = field_model(tmp_path / "field.agriseg"), set(threading.enumerate())

    def stop(task, share):
        raise KeyboardInterrupt

    run = {
        "map": lambda: map_field(files, tmp_path / "maps", model=model, progress=stop),
        "predict": lambda: predict(model, files, tmp_path / "masks.zip", progress=stop),
    }[command]
    with pytest.raises(KeyboardInterrupt) as _kept_with_its_frames:
        run()
    assert set(threading.enumerate()) <= before
    assert not list(tmp_path.rglob(".unfinished*"))

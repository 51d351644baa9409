from pathlib import Path

import pytest

from agriseg.errors import InputError
from agriseg.jobs.batch import find_inputs, run_batch
from agriseg.jobs.outputs import whole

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

"""Pages look at results while a job is writing them."""

import os
import shutil
from pathlib import Path

import pytest

from agriseg.app.field.project import recent_mosaics
from agriseg.app.workspace import Workspace


@pytest.fixture
def vanish(monkeypatch):
    """Has a folder removed just as it is to be listed, after it was seen to exist."""
    doomed, scandir = set(), os.scandir

    def list_too_late(folder):
        if not isinstance(folder, int) and Path(folder) in doomed:
            doomed.remove(Path(folder))
            shutil.rmtree(folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", list_too_late)
    yield doomed.add
    assert not doomed


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_a_job_may_remove_its_scratch_while_its_folder_is_checked(tmp_path, vanish):
    workspace = Workspace(tmp_path)
    album = workspace.result("leaves", "many")
    vanish(made(album / ".unfinished-1/leaves.csv").parent)
    assert workspace.result("leaves", "many") == album
    vanish(made(album / ".unfinished-2/leaves.csv").parent)
    assert workspace.input(".") == workspace.root


def test_a_result_may_go_while_it_is_checked(tmp_path, vanish):
    workspace = Workspace(tmp_path)
    report = made(workspace.result("growth", "report.html"))
    vanish(report.parent)
    assert workspace.result("growth", "report.html") == report


def test_recent_mosaics_are_listed_while_one_is_being_mapped(tmp_path, vanish):
    workspace = Workspace(tmp_path)
    fields = workspace.result("fields")
    made(fields / "deleted.tif/settings.json")
    made(fields / "north.tif/.unfinished-1/settings.json")
    vanish(made(fields / "north.tif/.unfinished-1/map/classes.tif").parent)
    for day, saved in enumerate(["north.tif/settings.json", "may/south.tif/outlines.gpkg"]):
        made(tmp_path / Path(saved).parent)
        os.utime(made(fields / saved).parent, (0, 1e9 + day * 86400))
    assert recent_mosaics(workspace) == ["may/south.tif", "north.tif"]

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import shapely
from batches import COLOURS, field, field_model, photos, plots, written
from fakes import colour_model
from leaf_drawings import GREEN, leaf_model
from mosaics import ONE_CM, UTM

from agriseg import InputError, map_field, measure_leaves
from agriseg.jobs import resume


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rewritten_unseen(path, write):
    """Change a file as a tool does that keeps its date."""
    before = path.stat()
    write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def shapefile(path, name):
    outline = shapely.box(*ONE_CM @ (50, 10), *ONE_CM @ (110, 80))
    options = {"geometry_type": "Polygon", "crs": UTM}
    pyogrio.raw.write(str(path), shapely.to_wkb([outline]), [np.array([name], object)], ["plot"], **options)
    return path


MAP_CHANGES = {
    "sidecar": lambda: Path("a.TFW").write_text("0.01\n0\n0\n-0.01\n500000\n5600000\n"),
    "zones' attributes": lambda: shutil.copy(shapefile(Path("other.shp"), "B").with_suffix(".dbf"), "z.dbf"),
    "input": lambda: field(Path("a.tif"), seed=1),
    "model": lambda: field_model(Path("m.agriseg"), COLOURS | {"weed": (70, 220, 150)}),
    "output gone": lambda: Path("out/a/patches.gpkg").unlink(),
    "output emptied": lambda: Path("out/a/classes.tif").write_bytes(b""),
    "output overwritten": lambda: os.utime("out/a/zones.csv", (2**31 - 1,) * 2),
}
MAP_OPTIONS = [
    {"tta": True},
    {"inset_m": 0.1},
    {"bands": ["green", "red", "nir"]},
    {"zones": None, "inset_m": 0},
]


def test_a_map_is_made_again_only_when_something_has_changed():
    options = {"model": field_model(Path("m.agriseg")), "zones": shapefile(Path("z.shp"), "A")}
    first = map_field(field(Path("a.tif")), "out", **options)
    before = Path("out/a/classes.tif").stat().st_mtime_ns
    again = map_field(Path("a.tif").absolute(), "out", **options)
    assert (first.skipped, again.skipped, again.results) == (0, 1, first.results)
    assert Path("out/a/classes.tif").stat().st_mtime_ns == before
    for name, change in MAP_CHANGES.items():
        change()
        assert [map_field("a.tif", "out", **options).skipped for _ in range(2)] == [0, 1], name
    for option in MAP_OPTIONS:
        options |= option
        assert [map_field("a.tif", "out", **options).skipped for _ in range(2)] == [0, 1], option


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no time of change")
def test_a_change_that_keeps_the_size_and_the_date_is_noticed():
    model, source = field_model(Path("m.agriseg")), field(Path("a.tif"))
    size = source.stat().st_size
    map_field(source, "out", model=model)
    rewritten_unseen(source, lambda path: field(path, seed=1))
    assert (source.stat().st_size, map_field(source, "out", model=model).skipped) == (size, 0)


def test_other_code_makes_a_result_stale(monkeypatch):
    model = field_model(Path("m.agriseg"))
    map_field(field(Path("a.tif")), "out", model=model)
    monkeypatch.setattr(resume, "code_digest", lambda: "the next release")
    assert map_field("a.tif", "out", model=model).skipped == 0


def test_the_table_of_flights_holds_skipped_ones_and_no_failed_one(cli):
    sources = [field(Path(f"in/2026-05-0{day}.tif"), seed=day) for day in (1, 2, 3)]
    zones = plots(Path("plots.json"), (50, 10, 110, 80))
    command = "map", "in", "-m", field_model(Path("m.agriseg")), "--zones", zones
    cli(*command, "-o", "out")
    field(sources[0], seed=9)
    sources[1].write_text("spoilt")
    status, shown, _ = cli(*command, "-o", "out")
    assert (status, "unchanged: 1 of 2" in shown) == (1, True)
    cli(*command, "-o", "fresh")
    table = Path("out/zones_by_date.csv").read_text("utf-8")
    assert table == Path("fresh/zones_by_date.csv").read_text("utf-8")
    assert (table.count(",'-0,-1e-05,'=1+1,"), "2026-05-02" in table) == (2, False)


def test_only_new_and_changed_photos_are_measured():
    options = {"model": leaf_model(Path("m.agriseg")), "dpi": 100}
    first = measure_leaves(photos(Path("in"), 5), "out", **options)
    again = measure_leaves("in", "out", **options | {"dpi": 100.0})
    assert (again.skipped, again.photos) == (5, first.photos)
    shutil.copy("in/4.png", "in/0.png")
    shutil.copy("in/4.png", "in/new.png")
    Path("in/1.png").write_text("spoilt")
    Path("out/masks/2.png").unlink()
    Path("out/leaves.csv").unlink()
    assert measure_leaves("in", "out", **options).skipped == 2
    measure_leaves("in", "fresh", **options)
    assert written(Path("out")) == written(Path("fresh"))
    assert str(Path.cwd()) not in Path("out/.fingerprints.jsonl").read_text("utf-8")


def test_other_options_or_another_model_measure_every_photo_again():
    options = {"model": leaf_model(Path("m.agriseg"))}
    other = colour_model(Path("n.agriseg"), {"background": (200, 200, 200), "leaf": GREEN}, photo_side_px=128)
    measure_leaves(photos(Path("in"), 1), "out", **options)
    for change in ({"dpi": 100}, {"dpi": None, "px_per_cm": 100}, {"target": True}, {"model": other}):
        options |= change
        assert [measure_leaves("in", "out", **options).skipped for _ in range(2)] == [0, 1], change


def test_a_killed_run_keeps_the_old_tables_and_its_photos_count_next_time():
    model = leaf_model(Path("m.agriseg"))
    measure_leaves(photos(Path("in"), 6), "out", model=model, dpi=50)
    before = written(Path("out"))
    code = (
        "import os, agriseg, agriseg.jobs.resume as resume, agriseg.leaf.measure as measure;"
        f"resume.code_digest = lambda: {resume.code_digest()!r}; measure.MAX_WORKERS = 1;"
        "agriseg.measure_leaves('in', 'out', model='m.agriseg', dpi=100,"
        " progress=lambda _, done: done > 0.6 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert before.items() <= written(Path("out")).items()
    record = next(Path("out/.measuring").glob("*.json"))
    record.write_bytes(record.read_bytes()[:100])
    assert measure_leaves("in", "out", model=model, dpi=100).skipped == 3
    measure_leaves("in", "fresh", model=model, dpi=100)
    assert written(Path("out")) == written(Path("fresh"))


@pytest.mark.parametrize("moves", [0, 1, 3, 7])
def test_a_run_that_is_cut_off_while_moving_its_files_is_completed(monkeypatch, moves):
    model = leaf_model(Path("m.agriseg"))
    measure_leaves(photos(Path("in"), 2), "out", model=model, dpi=50)
    move, left = Path.replace, iter(range(moves))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Path, "replace", lambda *paths: (next(left), move(*paths)))
        measure_leaves("in", "out", model=model, dpi=100)
    assert not any(b"dpi:50" in table.read_bytes() for table in Path("out").glob("*.csv"))
    assert measure_leaves("in", "out", model=model, dpi=100).skipped == 2
    measure_leaves("in", "fresh", model=model, dpi=100)
    assert written(Path("out")) == written(Path("fresh"))


def test_a_map_that_can_no_longer_be_made_is_not_reported_as_done():
    model = field_model(Path("m.agriseg"))
    map_field(field(Path("a.tif")), "out", model=model)
    Path("a.tif").unlink()
    with pytest.raises(InputError, match="cannot open"):
        map_field("a.tif", "out", model=model)

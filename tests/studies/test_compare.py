"""Whole studies, of networks with one or two layers."""

import csv
import importlib
import os
import shutil
import signal
import socket
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from clusters import running_cluster
from PIL import Image
from quick_training import CLASSES, tiny_network, write_spots

import agriseg
from agriseg.errors import ClusterError, ModelError
from agriseg.studies import compare as comparing
from agriseg.studies import report, runs
from agriseg.studies.parts import open_parts
from agriseg.studies.spec import read_study
from agriseg.training import loop

NETWORKS = """
from torch import nn

def linear(task):
    return nn.Conv2d(len(task.bands), len(task.classes), 1)

def coarse(task):
    return nn.Sequential(nn.AvgPool2d(32), linear(task))

def faulty(task):
    layer = linear(task)
    layer.weight.register_hook(lambda gradient: 1 / 0)
    return layer
"""
STUDY = f"""
data = "data"
classes = {CLASSES}
split = "2:1:2"
seeds = [0, 1]
steps = 12
recipe = {{ crop_px = 64, batch = 2, learning_rate = 0.1, orthogonalise = false }}
networks = [{{ name = "Linear", arch = "my_networks:linear" }},
    {{ name = "Coarse", arch = "my_networks:coarse" }}]
"""


class Bench:
    def __init__(self, folder):
        self.folder, self.study, self.output = folder, folder / "study.toml", folder / "out"

    def edit(self, name, old, new):
        text = (self.folder / name).read_text("utf-8")
        assert old in text
        (self.folder / name).write_text(text.replace(old, new), "utf-8")
        sys.modules.pop("my_networks", None)
        importlib.invalidate_caches()

    def run(self, **options):
        """The result, and the runs that trained."""
        before = self.models()
        result = agriseg.compare(self.study, self.output, device="cpu", **options)
        return result, sorted(path.parent.name for path, _ in self.models() - before)

    def models(self):
        return {(path, path.stat().st_mtime_ns) for path in self.output.glob("runs/*/model.agriseg")}


def new_bench(folder):
    write_spots(folder / "data", 15)
    (folder / "my_networks.py").write_text(NETWORKS, "utf-8")
    (folder / "study.toml").write_text(STUDY, "utf-8")
    return Bench(folder)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing would take most of these tests' time."""

    def blank(folder, results):
        for name in ("seeds", "curves"):
            (folder / f"{name}.svg").touch()

    monkeypatch.setattr(report, "write_figures", blank)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "my_networks", raising=False)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("finished")


@pytest.fixture
def finished(kept, tmp_path):
    """A copy, in another place, of a study that has run."""
    if not (kept / "out" / "report.html").exists():
        new_bench(kept).run()
    return Bench(shutil.copytree(kept, tmp_path / "copy"))


def scores(result, network="Linear", test="test"):
    return result.networks[network].tests[test].metrics


def test_the_tables_hold_what_evaluate_gives(finished, cli):
    status, shown, _ = cli("compare", finished.study, "-o", finished.output)
    assert (status, "Kept 4 finished run(s)" in shown) == (0, True)
    rows = list(csv.DictReader((finished.output / "runs.csv").read_text("utf-8").splitlines()))
    model = next(finished.output.glob("runs/own-linear-*-seed1/model.agriseg"))
    direct = agriseg.evaluate(model, open_parts(read_study(finished.study)).tests["test"], outlines=True)
    assert (rows[1]["network"], rows[1]["seed"], rows[1]["parameters"]) == ("Linear", "1", "8")
    found = [float(rows[1][key]) for key in ("miou", "iou:spot", "boundary_f1", "gmac")]
    assert found == pytest.approx([direct.miou, direct.iou["spot"], direct.outline_f1, 6 * 64**2 / 1e9])
    assert float(rows[1]["miou"]) > 0.9 > float(rows[3]["miou"])
    assert float(rows[1]["latency_ms"]) > 0
    assert (finished.output / "report.html").read_text("utf-8").count("<figcaption>Coarse, seed 0") == 4


def test_only_new_seeds_and_networks_are_trained(finished):
    finished.edit(
        "study.toml", '"Coarse", arch = "my_networks:coarse" }', '"Renamed", arch = "my_networks:coarse" }'
    )
    finished.edit("my_networks.py", "def linear", "def unused():\n    pass  # A comment.\n\ndef linear")
    assert finished.run()[1] == []
    finished.edit("study.toml", "[0, 1]", "[5]")
    assert [name[-5:] for name in finished.run()[1]] == ["seed5", "seed5"]
    finished.edit("study.toml", "[5]", "[1]")
    finished.edit("study.toml", "}]", '}, { name = "Plain", arch = "my_networks:linear", augment = false }]')
    result, trained = finished.run()
    assert (len(trained), result.skipped, list(result.networks)) == (1, 2, ["Linear", "Renamed", "Plain"])
    assert result.networks["Plain"].runs[1].settings["recipe"]["flips"] is False


@pytest.mark.parametrize(
    ("name", "old", "new", "stale"),
    [
        ("study.toml", "steps = 12", "steps = 13", 4),
        ("study.toml", "0.1", "0.2", 4),
        ("study.toml", "steps", "split_seed = 3\nsteps", 4),
        ("my_networks.py", "AvgPool2d", "MaxPool2d", 2),
    ],
)
def test_a_change_makes_its_runs_stale(finished, monkeypatch, name, old, new, stale):
    monkeypatch.setattr(comparing, "estimate", lambda *_: [])
    finished.edit(name, old, new)
    assert finished.run(dry_run=True)[0].skipped == 4 - stale


def test_a_new_test_set_is_scored_without_training(finished):
    (finished.folder / "soil").mkdir()
    for number in range(2):
        picture = np.full((64, 64, 3), (145, 105, 75), np.uint8)
        picture[: 32 * number] = (55, 185, 65)
        Image.fromarray(picture).save(finished.folder / "soil" / f"{number}.png")
    finished.edit(
        "study.toml", "steps", 'tests = [{ name = "soil", data = "soil", only_background = true }]\nsteps'
    )
    result, trained = finished.run()
    assert trained == []
    assert scores(result, test="soil") == {"false_share": {0: 0.25, 1: 0.25}}


def test_tables_are_made_again_from_json_alone(finished, cli, tmp_path):
    before = (finished.output / "tables.md").read_text("utf-8")
    shutil.rmtree(finished.folder / "data")
    timed = (finished.output / "latency.json").stat().st_mtime_ns
    assert cli("compare", finished.output, "--retime", "-o", tmp_path / "retimed")[0] == 0
    assert (finished.output / "latency.json").stat().st_mtime_ns > timed
    for file in finished.output.rglob("*.*"):
        if file.suffix != ".json":
            file.unlink()
    assert cli("compare", finished.output)[0] == 0
    after = (finished.output / "tables.md").read_text("utf-8")
    assert after.partition("## Size")[0] == before.partition("## Size")[0]


def test_ctrl_c_keeps_no_short_run_and_carries_on(finished, monkeypatch):
    expected = scores(finished.run()[0])
    shutil.rmtree(folder := next(finished.output.glob("runs/own-linear-*-seed1")))
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    steps = []

    def press(task, share):
        steps.extend([task] * task.startswith("Training"))
        if len(steps) == 8:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        finished.run(progress=press)
    assert not (folder / "run.json").exists()
    assert agriseg.compare(finished.output).notes == ["Linear has no result for seed 1."]
    steps.clear()
    assert scores(finished.run(progress=press)[0]) == expected
    assert len(steps) == 4


def test_a_failed_run_is_listed_and_the_rest_are_kept(finished, cli):
    finished.edit("study.toml", "[0, 1]", "[0]\npretrained = false")  # A network's own file overrules it.
    (finished.folder / "weights.safetensors").write_bytes(b"not weights")
    broken = '{ arch = "msfunet-lite", encoder_weights = ["weights.safetensors"] }'
    finished.edit("study.toml", "}]", f"}}, {broken}]")
    status, shown, errors = cli("compare", finished.study, "-o", finished.output)
    assert (status, errors.startswith("Failed: msfunet-lite, seed 0:"), "Linear" in shown) == (1, True, True)
    assert "cannot be read as a file of weights" in errors


def test_a_crash_in_one_run_is_listed_and_the_next_still_runs(finished, cli):
    finished.edit("study.toml", "[0, 1]", "[2]")
    finished.edit("study.toml", "networks = [", 'networks = ["my_networks:faulty", ')
    status, shown, errors = cli("compare", finished.study, "-o", finished.output)
    assert (status, errors.count("\n"), "Finished 3 of 3" in shown) == (1, 1, True)
    assert "seed 2: ZeroDivisionError in" in errors and "my_networks.py, line" in errors
    status, _, errors = cli("compare", finished.study, "-o", finished.output, "--dry-run")
    assert (status, errors.count("\n"), "ZeroDivisionError" in errors) == (2, 1, True)


def test_a_model_that_does_not_run_fails_alone(finished, monkeypatch):
    def refuse(*_):
        raise ModelError("its output is not a number")

    next(finished.output.glob("runs/own-linear-*-seed1/scores-*.json")).unlink()
    monkeypatch.setattr(runs, "score", refuse)
    assert [each.message for each in finished.run()[0].failures] == [
        "Linear, seed 1: its output is not a number"
    ]


@pytest.mark.parametrize("name", ["tables.tex", "report.html", "summary.csv", "study.json"])
def test_a_users_file_is_not_replaced(finished, cli, tmp_path, name):
    paper = tmp_path / "paper"
    paper.mkdir()
    (paper / name).write_text("mine")
    for study in (finished.study, finished.output):
        status, _, errors = cli("compare", study, "-o", paper)
        assert (status, "not made by a study" in errors) == (2, True)
    assert [file.read_text() for file in paper.iterdir()] == ["mine"]
    (paper / name).unlink()
    assert [cli("compare", finished.output, "-o", paper)[0] for _ in range(2)] == [0, 0]


def test_a_wrong_scheduler_is_found_before_the_data_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("agriseg.jobs.cluster.CONNECT_S", 0.2)
    monkeypatch.delattr(comparing, "open_parts")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ClusterError, match="no Dask"):
        new_bench(tmp_path).run(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    bench = new_bench(tmp_path)
    sys.path.insert(0, str(tmp_path))
    linear = importlib.import_module("my_networks").linear
    sys.path.pop(0)
    recipe = {"crop_px": 64, "batch": 2, "epochs": 1000}
    study = {"data": tmp_path / "data", "split": "2:1:2", "recipe": recipe, "networks": [linear]}
    [estimate] = agriseg.compare(study, bench.output, dry_run=True).estimates
    assert (estimate.network, estimate.runs, estimate.steps) == ("linear", 3, 3000)
    assert estimate.seconds > 1
    assert not bench.output.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("my_networks:coarse", "unett", "There is no network called 'unett'"),
        ("my_networks:coarse", "my_networks:corse", "cannot be imported"),
        ('data = "data"', 'data = "dta"', "Pass --data"),
        ('data = "data"', 'data = "."', "would be read as data"),
    ],
)
def test_mistakes_are_refused_before_any_run(tmp_path, cli, old, new, message):
    bench = new_bench(tmp_path)
    bench.edit("study.toml", old, new)
    status, _, errors = cli("compare", bench.study, "-o", bench.output)
    assert (status, message in errors, bench.output.exists()) == (2, True, False)


def test_the_agrifusion_study_runs_on_tiles_with_overlapping_labels(tmp_path):
    random, all_rows = np.random.default_rng(0), np.full((64, 64), 255, np.uint8)
    weeds, water = (all_rows * (np.arange(64)[:, None] < rows) for rows in (32, 16))
    for part, fields in {"train": "ABCDE", "val": "V"}.items():
        for field in fields:
            pictures = {
                "images/rgb": random.integers(255, size=(64, 64, 3), dtype=np.uint8),
                "images/nir": weeds,
            }
            pictures |= {
                "boundaries": all_rows,
                "masks": all_rows,
                "labels/weed_cluster": weeds,
                "labels/water": water,
            }
            for folder, picture in pictures.items():
                (tmp_path / "data" / part / folder).mkdir(parents=True, exist_ok=True)
                name = f"{field}_0-0-64-64.{'jpg' if 'images' in folder else 'png'}"
                Image.fromarray(picture).save(tmp_path / "data" / part / folder / name)
    study = tomllib.loads(
        (Path(__file__).parents[2] / "studies" / "agrifusion-paper.toml").read_text("utf-8")
    )
    study |= {"seeds": [0], "networks": [tiny_network]}
    study["recipe"] = {
        "base": study["recipe"],
        "crop_px": 64,
        "batch": 2,
        "epochs": 10,
        "learning_rate": 0.05,
    }
    result = agriseg.compare(study, tmp_path / "out", data=tmp_path / "data", device="cpu")
    network = result.networks["tiny_network"]
    assert (network.runs[0].settings["steps"], network.tests["test"].groups) == (20, ["V"])
    found = scores(result, "tiny_network")
    assert found["overlap_miou"][0] > found["miou"][0] + 0.1
    assert "Overlap mIoU" in result.tables[0].columns


@pytest.mark.slow
def test_a_cluster_gives_the_same_scores_though_a_worker_dies_and_a_run_crashes(finished, tmp_path):
    def dying_once(learn, trainer, *arguments):
        if trainer.step == 5:
            with suppress(FileExistsError):  # Both workers may get here at once.
                (tmp_path / "grave").touch(exist_ok=False)
                os._exit(1)
        return learn(trainer, *arguments)

    expected = scores(finished.run()[0])
    for folder in finished.output.glob("runs/own-linear-*"):
        shutil.rmtree(folder)
    finished.edit("study.toml", "}]", '}, "my_networks:faulty"]')
    with running_cluster(tmp_path) as rig:
        rig.patch("agriseg.training.loop:Trainer._learn", dying_once)
        result, trained = finished.run(scheduler=rig.address)
    assert (len(trained), scores(result), (tmp_path / "grave").exists()) == (2, expected, True)
    assert ["ZeroDivisionError" in failure.message for failure in result.failures] == [True, True]

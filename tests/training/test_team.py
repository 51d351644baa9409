"""Two real processes under torchrun, on loopback. Starting is slow, so each start tries several things."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from quick_training import CLASSES, QUICK, quick, tiny_network, weights_of, write_spots

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split


def torchrun(data, stage):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    here = Path(__file__).parent
    loopback = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *options, here / "team_member.py", data, stage],
        env=os.environ | {"PYTHONPATH": str(here.parent)} | loopback.get(sys.platform, {}),
        capture_output=True,
        text=True,
        timeout=600,
    )


def agreed(folder, name):
    """What both processes ended with, which must be the same."""
    first, second = (json.loads((folder / f"{name}-{rank}.json").read_text("utf-8")) for rank in (0, 1))
    assert (first.pop("files"), second.pop("files")) == ([True, True], [False, True])
    assert first == second
    return first


def test_two_processes_act_as_one(tmp_path):
    data = write_spots(tmp_path / "data", count=30)
    killed = torchrun(data, "first")
    assert killed.returncode and (tmp_path / "killed.agriseg.checkpoint").exists(), killed.stderr
    assert not (tmp_path / "killed.agriseg").exists()
    whole = agreed(tmp_path, "whole")

    recipe = replace(QUICK["recipe"], batch=4, crops_per_pass=2)
    alone = quick(data, "alone", arch=tiny_network, recipe=recipe, steps=20)
    for name, tensor in weights_of(alone.model).items():
        if tensor.is_floating_point():  # One process updates BatchNorm's statistics pass by pass.
            tolerance = 0.05 if "running" in name else 1e-4
            torch.testing.assert_close(
                torch.tensor(whole["weights"][name.removeprefix("module.")]),
                tensor,
                atol=tolerance,
                rtol=tolerance,
            )
    assert whole["scores"] == pytest.approx(alone.card.scores, abs=0.01)
    scored = agriseg.evaluate(tmp_path / "whole.agriseg", held_out(data))
    assert whole["scores"]["validation_miou"] == pytest.approx(scored.miou, abs=1e-6)

    assert agreed(tmp_path, "nan")["weights"] == agreed(tmp_path, "one-step")["weights"]
    stopped = agreed(tmp_path, "ctrl-c")
    assert (stopped["steps"], stopped["interrupted"]) == (3, True)
    assert agreed(tmp_path, "minutes")["steps"] == 1

    again = torchrun(data, "second")
    assert again.returncode == 0, again.stderr
    resumed = agreed(tmp_path, "killed")
    assert resumed["drawn"] < 20 and resumed["weights"] == whole["weights"]
    assert again.stdout.count("Trained msfunet-lite") == 1


def held_out(data):
    dataset = open_dataset(data, classes=CLASSES)
    samples = tuple(region.sample for region in split(dataset).validation)
    assert len(samples) > 2
    return replace(dataset, test=samples)

"""The scripts that train the bundled models, for a few steps."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import agriseg
from agriseg.simulation.leaf_scenes import leaf_scene

RECIPES = Path(__file__).parents[1] / "recipes"
pytestmark = pytest.mark.slow


def assert_remakes_the_bundled_card(name, output, *arguments):
    bundled = agriseg.load_model(name)
    options = ["--minutes", "0.02", "--start-from", bundled.path]
    subprocess.run([sys.executable, RECIPES / f"{name}.py", *arguments, output, *options], check=True)
    kept = {"architecture", "bands", "classes", "outputs", "needs_rows", "scope", "credits"}
    assert agriseg.load_model(output).card.model_dump(include=kept) == bundled.card.model_dump(include=kept)


def test_the_weeds_recipe_runs(tmp_path):
    assert_remakes_the_bundled_card("weeds", tmp_path / "weeds.agriseg", "--scenes", "56")


def test_the_leaf_recipe_runs_with_its_repeated_photos(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(RECIPES)
    from leaf_data import save

    for number, part in enumerate(["validation", "train", "train", "train"]):
        scene = leaf_scene(np.random.default_rng(number), 384, 384, "field", None)
        save(tmp_path / "set" / part / f"fieldphoto_{number}", scene)
    assert_remakes_the_bundled_card("leaf", tmp_path / "leaf.agriseg", tmp_path / "set")

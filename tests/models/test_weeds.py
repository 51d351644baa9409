"""The bundled model, on generated fields."""

from pathlib import Path

import numpy as np
import pytest

from agriseg.field.rows import shows_rows
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.models.model import Model, load_model
from agriseg.models.windows import Segmentation
from agriseg.simulation.field import BANDS, render_field
from agriseg.simulation.field_plants import WEED, Stand, random_species
from agriseg.simulation.field_soil import Ground
from agriseg.simulation.field_stands import Sowing, sow

SOIL = np.array([0.08, 0.11, 0.14, 0.17, 0.2])
LEAF = np.array([0.05, 0.14, 0.06, 0.28, 0.5])


def field(sowing, straw_per_m2=3):
    rng, ground = np.random.default_rng(0), Ground(448, 448, 0.01, angle=0.6, bend_per_m=0)
    centres_m = ground.scatter(rng, 5, 0)
    weeds = Stand(random_species(rng, "bush", 0.07, LEAF), WEED, centres_m, np.full(len(centres_m), 0.07))
    crop = [sow(rng, ground, sowing, LEAF)] if sowing else []
    return render_field(rng, ground, [*crop, weeds], SOIL, straw_per_m2, shade=0.3)


def segmentation(scene, bands=BANDS):
    values = scene.reflectance.transpose(2, 0, 1)[[BANDS.index(band) for band in bands]]
    imagery = ArrayImagery(Path("field"), bands, Pixels(values, np.ones(values.shape[1:], bool)), 0.01)
    return Segmentation(load_model("weeds"), imagery)


@pytest.mark.parametrize("bands", [BANDS, ("red", "green", "blue"), ("nir", "green", "red")])
@pytest.mark.parametrize("sowing", [Sowing("rosette", 0.5, 0.2, 0.1), Sowing("maize", 0.75, 0.15, 0.18)])
def test_crop_and_weed_are_told_apart_with_any_camera(sowing, bands):
    scene = field(sowing)
    (block,), truth = segmentation(scene, bands).blocks(), scene.classes(1.2, 0.42)
    # These weeds are nearly as large as the crop, and those that stand in a row pass for crop.
    for class_id, least_iou in enumerate((0.9, 0.7, 0.25)):
        mapped, true = block.classes == class_id, truth == class_id
        assert (mapped & true).sum() / (mapped | true).sum() > least_iou


@pytest.mark.parametrize(
    ("sowing", "straw_per_m2", "found"),
    [
        pytest.param(Sowing("rosette", 0.5, 0.2, 0.1), 3, True, id="beet"),
        pytest.param(Sowing("grass", 0.13, 0.05, 0.07), 3, False, id="cereal"),
        pytest.param(Sowing("rosette", 0.45, 0.18, 0.4), 3, False, id="closed canopy"),
        pytest.param(None, 800, False, id="stubble"),
    ],
)
def test_rows_are_found_in_row_crops_alone(sowing, straw_per_m2, found):
    assert shows_rows(segmentation(field(sowing, straw_per_m2)), (0.01, 0.01)) is found


def test_a_scene_of_one_window_goes_through_the_network_once(monkeypatch):
    runs, run = [], Model.run
    monkeypatch.setattr(Model, "run", lambda *given, **options: runs.append(1) or run(*given, **options))
    mapping = segmentation(field(Sowing("grass", 0.13, 0.05, 0.07)))
    assert shows_rows(mapping, (0.01, 0.01)) is False
    mapping.merge_plants()
    (block,) = mapping.blocks()
    assert (len(runs), set(np.unique(block.classes))) == (1, {0, 1})

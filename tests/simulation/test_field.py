import json

import numpy as np
import pytest
import rasterio

from agriseg.imagery.pixels import NODATA
from agriseg.models.prepare import resize
from agriseg.models.rows import find_rows
from agriseg.simulation.field import BANDS, simulate_field
from agriseg.simulation.field_camera import photograph
from agriseg.simulation.field_demo import ROW_SPACING_M, write_demo_field


def shoot(seed, height=96, width=128, gsd_m=0.01):
    rng = np.random.default_rng(seed)
    scene = simulate_field(rng, height, width, gsd_m)
    return scene, photograph(rng, scene)


def test_a_seed_repeats_a_scene():
    assert np.array_equal(shoot(1)[1], shoot(1)[1])
    assert not np.array_equal(shoot(1)[1], shoot(2)[1])


@pytest.mark.parametrize("gsd_m", [0.002, 0.01, 0.03])
def test_the_truth_lies_on_the_plants(gsd_m):
    seen = set()
    for seed in range(12):
        scene, counts = shoot(seed, gsd_m=gsd_m)
        classes = scene.classes()
        assert counts.shape == (len(BANDS), *classes.shape) and np.isfinite(scene.reflectance).all()
        red, nir = (scene.reflectance[..., BANDS.index(band)] for band in ("red", "nir"))
        if 0.01 < (classes > 0).mean() < 0.9:
            assert np.median((nir / red)[classes > 0]) > 1.3 * np.median((nir / red)[classes == 0])
        seen |= set(np.unique(classes).tolist())
    assert seen == {0, 1, 2}


def test_the_demo_field_has_rows_weeds_and_plots_on_it(tmp_path):
    field = write_demo_field(tmp_path, height=512, width=512)
    with rasterio.open(field.mosaic) as mosaic, rasterio.open(field.truth) as labels:
        truth = labels.read(1)
        assert mosaic.descriptions == BANDS and mosaic.res == (0.01, 0.01)
        assert np.array_equal(mosaic.dataset_mask() == 0, truth == NODATA)
        corners = [
            plot["geometry"]["coordinates"][0] for plot in json.loads(field.plots.read_text())["features"]
        ]
        assert len(corners) == 6
        assert all(truth[mosaic.index(*np.mean(ring, axis=0))] != NODATA for ring in corners)
    assert set(np.unique(truth)) == {0, 1, 2, NODATA}
    rows = find_rows(resize((truth == 1).astype(np.float32), (128, 128)))
    assert rows.spacing_m == pytest.approx(ROW_SPACING_M, abs=0.02)

"""`format-1.agriseg` stands for the models that users already have. It is never made again.

Its network scores red, green and near-infrared by their distance from each class's colour.
"""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from mosaics import write_mosaic

from agriseg import load_model, map_field

MODEL = Path(__file__).with_name("format-1.agriseg")
COLOURS = {"soil": (120, 90, 100), "crop": (30, 120, 220), "weed": (90, 200, 160)}


def test_its_card_is_read():
    card = load_model(MODEL).card
    assert (card.format_version, card.bands, card.classes) == (1, ("red", "green", "nir"), tuple(COLOURS))
    assert (card.gsd_m, card.scaling.kind, card.outputs) == (0.02, "fixed", {"logits": 1, "gates": 1})


def test_it_still_gives_the_same_map(tmp_path):
    truth = np.repeat(np.uint8([[0, 1, 0, 2]]), 80, axis=1).repeat(40, axis=0)
    values = np.moveaxis(np.uint8(list(COLOURS.values()))[truth], 2, 0)
    mosaic = write_mosaic(tmp_path / "a.tif", values[::-1], ["nir", "green", "red"])
    (result,) = map_field(mosaic, tmp_path / "maps", model=MODEL).results
    with rasterio.open(tmp_path / "maps" / "a" / "classes.tif") as classes:
        np.testing.assert_array_equal(classes.read(1), truth)
    assert result.classes["weed"].area_ha == pytest.approx(0.32e-4)

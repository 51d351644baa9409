from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fakes import colour_model
from hypothesis import given, settings
from hypothesis import strategies as st

from agriseg import InputError, load_model
from agriseg.imagery.pixels import NODATA, ArrayImagery, Pixels
from agriseg.models.blending import Axis, Blender, WindowGrid, split_scores
from agriseg.models.card import Scaling
from agriseg.models.prepare import ground_shrink, rescale
from agriseg.models.scaling import band_divisors
from agriseg.models.windows import Segmentation

RGB = ("red", "green", "blue")
COLOURS = {"soil": (120, 90, 60), "crop": (30, 200, 30), "weed": (200, 200, 30)}


def painted(classes, valid=None, gsd_m=None, gain=None):
    values = np.moveaxis(np.uint8(list(COLOURS.values()))[classes], 2, 0)
    valid = np.ones(classes.shape, bool) if valid is None else valid
    return ArrayImagery(
        Path("field.tif"), RGB, Pixels(values if gain is None else values * gain, valid), gsd_m
    )


def mapped(model, imagery, **options):
    classes = np.full((imagery.height, imagery.width), -1)
    for block in Segmentation(model, imagery, **options).blocks():
        assert (classes[block.window.slices] == -1).all()
        classes[block.window.slices] = block.classes
    return classes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.agriseg"
    return load_model(colour_model(path, COLOURS, gsd_m=0.02, coarsest_gsd_m=0.06))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(height=st.integers(1, 300), width=st.integers(1, 300), empty=st.integers(0, 250), tta=st.booleans())
def test_windows_never_change_a_per_pixel_result(model, height, width, empty, tta):
    classes = np.random.default_rng(0).integers(3, size=(height, width))
    valid = np.add.outer(np.arange(height), np.arange(width)) >= empty
    np.testing.assert_array_equal(
        mapped(model, painted(classes, valid), tta=tta), np.where(valid, classes, NODATA)
    )


def test_blending_leaves_no_step_between_windows_that_disagree():
    grid = WindowGrid(Axis(100, 30, 10), Axis(100, 30, 10))
    blender, blended = Blender(grid), np.zeros((100, 100))
    for window in grid:
        scores = np.full((1, window.height, window.width), (window.row + window.col) // 30 % 2, np.float32)
        middle, rim = split_scores(grid, window, scores)
        for place, final in [middle, *blender.add(window, rim)]:
            blended[window.slices][place.slices] = final[0]
    assert (blended.min(), blended.max()) == (0, 1)
    assert max(np.abs(np.diff(blended, axis=axis)).max() for axis in (0, 1)) < 0.101


def test_empty_windows_are_not_run(model, monkeypatch):
    monkeypatch.setattr(model, "run", lambda *_, **__: pytest.fail("ran an empty window"))
    classes = np.zeros((300, 300), int)
    assert (mapped(model, painted(classes, classes > 0)) == NODATA).all()


@pytest.mark.parametrize("gsd_m", [0.005, 0.013, 0.05])
def test_other_resolutions_come_back_on_their_own_grid(model, gsd_m):
    classes = (np.add.outer(np.arange(700) // 150, np.arange(530) // 150) % 2).astype(int)
    assert (mapped(model, painted(classes, gsd_m=gsd_m)) == classes).mean() > 0.98


def test_pixels_in_degrees_reach_the_network_square(model):
    imagery = SimpleNamespace(gsd_m=0.0141, grid=SimpleNamespace(pixel_sides_m=(0.02, 0.01)))
    assert ground_shrink(model.card, imagery) == (1, 2)


def test_coarse_imagery_is_refused_with_the_resolution_to_fly_at(model):
    with pytest.raises(InputError, match="Fly at 2 cm"):
        Segmentation(model, painted(np.zeros((9, 9), int), gsd_m=0.1))


def test_averaging_leaves_out_invalid_pixels():
    pixels = Pixels(np.uint8([[[100, 0], [100, 255]]]), np.array([[True, False], [True, False]]))
    assert rescale(pixels, [200], (1, 1)).values.item() == pytest.approx(0.5)


@pytest.mark.parametrize("kind", ["fixed", "scene"])
@pytest.mark.parametrize(
    "gain", [np.uint16(257), np.float32(1 / 255), np.float32(1), np.float32(10_000 / 255)]
)
def test_every_value_scale_of_a_scene_looks_the_same(kind, gain):
    classes = np.random.default_rng(0).integers(3, size=(50, 50))
    plain, scaled = (band_divisors(Scaling(kind=kind), painted(classes, gain=g), RGB) for g in (None, gain))
    assert scaled == pytest.approx({band: divisor * float(gain) for band, divisor in plain.items()})


def test_values_on_no_known_scale_are_refused():
    with pytest.raises(InputError, match="trained on values around"):
        band_divisors(Scaling(kind="fixed"), painted(np.zeros((9, 9), int), gain=np.uint16(8)), RGB)


def test_a_sliver_of_imagery_in_a_large_raster_still_sets_the_scale():
    valid = np.zeros((1100, 1100), bool)
    valid[:3, :3] = True
    divisors = band_divisors(Scaling(kind="scene"), painted(np.zeros(valid.shape, int), valid), RGB)
    assert divisors["red"] == pytest.approx(90 / 0.45)


def test_optional_bands_may_be_absent_and_others_may_not(tmp_path):
    colours = {"soil": (120, 90, 60, 124), "crop": (30, 200, 30, 124)}
    fields = {"bands": (*RGB, "nir")}
    classes = np.eye(8, dtype=int)
    optional = load_model(colour_model(tmp_path / "a.agriseg", colours, optional_bands=("nir",), **fields))
    np.testing.assert_array_equal(mapped(optional, painted(classes)), classes)
    with pytest.raises(InputError, match="needs nir"):
        mapped(load_model(colour_model(tmp_path / "b.agriseg", colours, **fields)), painted(classes))

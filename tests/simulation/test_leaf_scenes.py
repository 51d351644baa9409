from dataclasses import replace

import cv2
import numpy as np
import pytest

from agriseg.imagery.pixels import NODATA
from agriseg.simulation.leaf_canvas import Canvas
from agriseg.simulation.leaf_cutouts import (
    LEAF,
    LESION,
    cut_out,
    eaten,
    paint_leaf,
    random_finish,
    recoloured,
    with_lesions,
    with_stalk,
)
from agriseg.simulation.leaf_scenes import KINDS, leaf_scene
from agriseg.simulation.leaf_shapes import Form
from agriseg.simulation.leaf_species import Materials
from agriseg.simulation.texture import coverage, fractal_noise

GREEN = np.float32([0.2, 0.5, 0.1])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def oval(rng):
    return paint_leaf(rng, Form(0.6, 0.5, 0.5), random_finish(rng, GREEN), 100)


def blank(rng, level=1.0):
    canvas = Canvas(rng, np.full((160, 200, 3), level, np.float32))
    canvas.shadow_depth = 0
    return canvas


def photographed_leaf():
    """A slanted green ellipse, 120 × 50 px, on magenta."""
    mask = cv2.ellipse(np.zeros((150, 150), np.uint8), (75, 75), (60, 25), 35, 0, 360, 1, -1)
    return cut_out(np.where(mask[..., None], [40, 140, 30], [255, 0, 255]).astype(np.uint8), mask > 0, mask)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("real", [False, True])
def test_labels_agree_with_each_other(kind, real):
    ground = np.full((40, 40, 3), 90, np.uint8)
    materials = Materials([[photographed_leaf()]], [ground], [ground]) if real else None
    for seed in range(6):
        scene = leaf_scene(np.random.default_rng(seed), 96, 131, kind, materials)
        assert scene.rgb.shape == (96, 131, 3)
        assert (scene.rgb.dtype, scene.classes.dtype, scene.instances.dtype) == (np.uint8, np.uint8, np.int32)
        np.testing.assert_array_equal(scene.instances > 0, np.isin(scene.classes, [LEAF, LESION]))
        assert real or NODATA not in scene.classes
        ids = np.unique(scene.instances[scene.instances > 0])
        assert list(ids) == list(range(1, len(ids) + 1))
        assert (len(ids) == 0) == (kind == "empty")
        if kind == "field" or len(ids) == 1:
            np.testing.assert_array_equal(scene.target, scene.instances == scene.instances[scene.target][0])
        elif kind == "empty":
            assert not scene.target.any()
        else:
            assert scene.target is None


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_the_scene(kind):
    first, again, other = (leaf_scene(np.random.default_rng(seed), 64, 64, kind).rgb for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("reach", [40 + 10j, 90j, -150 + 30j])
def test_labels_lie_on_the_painted_pixels(rng, oval, reach):
    canvas = blank(rng, 0)
    canvas.lay(replace(oval, rgb=np.ones_like(oval.rgb)), canvas.centre - reach / 2, reach)
    np.testing.assert_array_equal(canvas.instances > 0, canvas.rgb[..., 0] > 0.5)
    expected_px = oval.alpha.sum() * (abs(reach) / oval.length_px) ** 2
    assert (canvas.instances > 0).sum() == pytest.approx(expected_px, rel=0.04)


def test_a_hidden_leaf_gets_no_number(rng, oval):
    canvas = blank(rng)
    canvas.lay(oval, 85 + 80j, 30)
    canvas.lay(oval, 30 + 80j, 140)
    assert canvas.photograph(0, None).instances.max() == 1


def test_leaves_kept_apart_do_not_touch(rng, oval):
    canvas = blank(rng)
    assert canvas.lay(oval, 10 + 40j, 80, apart=True)
    assert not canvas.lay(oval, 60 + 40j, 80, apart=True)
    assert canvas.lay(oval, 10 + 120j, 80, apart=True)


def test_a_petiole_joins_its_blade(rng, oval):
    stalked = with_stalk(rng, oval, 60, 3)
    assert stalked.length_px == pytest.approx(oval.length_px + 60, abs=1)
    assert cv2.connectedComponents((stalked.alpha > 0.5).view(np.uint8))[0] == 2


def test_lesions_keep_tissue_and_holes_remove_it(rng, oval):
    spotted, bitten = with_lesions(rng, oval), eaten(rng, oval)
    np.testing.assert_array_equal(spotted.alpha, oval.alpha)
    red, green, _ = spotted.rgb[spotted.classes == LESION].mean(axis=0)
    assert red > green
    assert bitten.alpha.sum() < oval.alpha.sum()
    assert cv2.connectedComponents((bitten.alpha > 0.5).view(np.uint8))[0] == 2


def test_a_cutout_lies_level_and_carries_none_of_its_ground():
    leaf = photographed_leaf()
    assert leaf.alpha.shape == pytest.approx((55, 125), abs=3)
    np.testing.assert_allclose(leaf.rgb.reshape(-1, 3).max(axis=0) * 255, [40, 140, 30], atol=1)


def test_recolouring_reaches_the_colour(oval):
    np.testing.assert_allclose(
        recoloured(oval, np.float32([0.5, 0.3, 0.1])).mean_colour, [0.5, 0.3, 0.1], atol=0.01
    )


def test_coverage_keeps_area_and_place():
    disc = coverage((100, 120), [70 + 40j + 30 * np.exp(2j * np.pi * np.arange(200) / 200)])
    assert disc.sum() == pytest.approx(np.pi * 30**2, rel=0.02)
    centre = [np.average(axis, weights=disc) for axis in np.indices(disc.shape)]
    assert centre == pytest.approx([40, 70], abs=0.25)


def test_noise_is_standardised(rng):
    field = fractal_noise(rng, (200, 300), 12)
    assert (field.shape, field.dtype) == ((200, 300), np.float32)
    assert abs(field.mean()) < 0.2
    assert 0.7 < field.std() < 1.2

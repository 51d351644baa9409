from dataclasses import replace

import cv2
import numpy as np
import pytest
from leaf_drawings import BROWN, GREEN, PAPER, coverage, ellipse, leaf_model, paint, paper

from agriseg import load_model
from agriseg.imagery.pixels import Window
from agriseg.leaf.judging import doubtful_leaves, main_leaf
from agriseg.leaf.outlines import Outline, outline_leaves
from agriseg.leaf.overlaps import hidden_leaves
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import NoScale, rectangle
from agriseg.leaf.shape import measure_shape, true_edge
from agriseg.leaf.survey import survey_photo
from agriseg.leaf.tissue import find_tissue
from agriseg.leaf.traits import measure_leaf
from agriseg.leaf.view import View, look

BLADE = ellipse((400, 300), (260, 150), 20)
BLADE_PX = np.pi * 260 * 150


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(leaf_model(tmp_path_factory.mktemp("model") / "leaf.agriseg"))


def survey(model, rgb, valid=None, target=False):
    return survey_photo(model, Pyramid.of(rgb), valid, NoScale("none"), target=target, alone=False)


def view_of(*outlines, shape=(600, 800), cell_px=5):
    """What a network would see of leaves laid in this order."""
    instances = np.zeros((shape[0] // cell_px, shape[1] // cell_px), np.int32)
    probability = np.zeros(instances.shape, np.float32)
    for number, outline in enumerate(outlines, start=1):
        share = coverage(instances.shape, (outline + 0.5) / cell_px - 0.5)
        instances[share > 0.5], probability = number, np.maximum(probability, share)
    return View(Window(0, 0, *shape), probability, instances, None, None)


def outlines_in(rgb, view):
    wanted = list(range(1, view.instances.max() + 1))
    return list(outline_leaves(view, find_tissue(Pyramid.of(rgb), view), wanted))


@pytest.mark.parametrize("error_px", [-6, 6])
def test_colour_corrects_a_network_that_is_a_cell_off(error_px):
    view = view_of(ellipse((400, 300), (260 + error_px, 150 + error_px), 20))
    (leaf,) = outlines_in(paint(paper(), BLADE), view)
    assert leaf.mask.sum() == pytest.approx(BLADE_PX, rel=0.002)


def test_pinholes_that_the_network_missed_are_holes_but_lesions_and_glints_are_not():
    rgb = paint(paper(), BLADE)
    for x in (300, 340, 380):
        paint(rgb, ellipse((x, 300), (4, 4)), PAPER)
    paint(rgb, ellipse((450, 300), (20, 20)), (240, 220, 90))
    glint = cv2.GaussianBlur(coverage(rgb.shape, ellipse((520, 350), (14, 14))), (0, 0), 8)[..., None]
    rgb = (rgb + glint * (np.float32(PAPER) - GREEN)).astype(np.uint8)
    (leaf,) = outlines_in(rgb, view_of(BLADE))
    assert leaf.hole_px == pytest.approx(3 * np.pi * 16, rel=0.1)
    assert leaf.mask.sum() + leaf.hole_px == pytest.approx(BLADE_PX, rel=0.002)


def test_a_shadow_is_not_tissue():
    rgb = paint(paint(paper(), BLADE + 18, np.multiply(PAPER, 0.45)), BLADE)
    (leaf,) = outlines_in(rgb, view_of(BLADE))
    assert leaf.mask.sum() == pytest.approx(BLADE_PX, rel=0.003)


def test_green_on_green_follows_the_networks_smooth_outline():
    rgb = (paper(colour=GREEN) + np.random.default_rng(0).normal(0, 8, (600, 800, 3))).astype(np.uint8)
    (leaf,) = outlines_in(rgb, view_of(BLADE))
    assert leaf.mask.sum() == pytest.approx(BLADE_PX, rel=0.005)
    perimeter = measure_shape([true_edge(rim) for rim in leaf.rims]).perimeter
    assert perimeter == pytest.approx(cv2.arcLength(np.float32(BLADE), True), rel=0.02)


def test_a_leaf_lying_on_another_is_no_hole_and_hides_it():
    upper = ellipse((400, 300), (60, 40))
    view = view_of(BLADE, upper)
    lower, top = outlines_in(paint(paper(), BLADE), view)
    assert lower.hole_px == 0
    assert top.mask.sum() == pytest.approx(np.pi * 60 * 40, rel=0.03)
    assert lower.mask.sum() + top.mask.sum() == pytest.approx(BLADE_PX, rel=0.002)
    assert hidden_leaves(view.instances) == {1}


def test_tiny_and_unsure_leaves_are_doubtful():
    view = view_of(
        ellipse((200, 300), (150, 100)), ellipse((600, 300), (150, 100)), ellipse((50, 50), (15, 15))
    )
    view.leaf_probability[view.instances == 2] = 0.6
    assert doubtful_leaves(view) - {0} == {2, 3}


def test_a_patch_that_is_barely_more_leaf_than_ground_is_not_reported(model):
    assert survey(model, paint(paper(), BLADE, (109, 146, 105))).leaves == ()


def test_the_main_leaf_is_the_networks_target_or_else_large_and_central():
    view = view_of(ellipse((130, 110), (125, 100)), ellipse((400, 300), (110, 90)))
    assert main_leaf(view) == 2
    assert main_leaf(replace(view, target_probability=np.float32(0.1 + 0.8 * (view.instances == 1)))) == 1
    assert main_leaf(replace(view, target_probability=np.float32(view.instances == 0))) == 2


@pytest.mark.parametrize("degrees", [0, 11, 22.5, 45])
@pytest.mark.parametrize("shape", ["ellipse", "box"])
def test_lengths_do_not_depend_on_how_a_leaf_is_turned(shape, degrees):
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    outline = (ellipse(0, (120, 50)) if shape == "ellipse" else rectangle(-110, -60, 220, 120)) @ turn + 150.3
    mask = (coverage((300, 300), outline) > 0.5).view(np.uint8)
    (rim,), _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    found = measure_shape([true_edge(rim[:, 0])])
    assert found.perimeter == pytest.approx(cv2.arcLength(np.float32(outline), True), rel=0.01)
    assert found.solidity > 0.99
    if shape == "ellipse":
        assert (found.length, found.width) == pytest.approx((240, 100), abs=1)


def test_a_small_leaf_is_looked_at_again_more_closely(model):
    rgb = paint(paper(900, 1200), ellipse((900, 250), (60, 25), 40))
    assert look(model, Pyramid.of(rgb), (), alone=False).cell_px < 2.5
    (leaf,) = survey(model, rgb).leaves
    assert leaf.area_px == pytest.approx(np.pi * 60 * 25, rel=0.005)
    assert (leaf.centre_x_px, leaf.centre_y_px) == pytest.approx((900, 250), abs=0.3)
    assert leaf.flags == ()


def test_traits_of_a_leaf_with_a_hole_and_a_lesion(model):
    rgb = paint(
        paint(paint(paper(), BLADE), ellipse((300, 260), (40, 40)), PAPER),
        ellipse((480, 330), (60, 60)),
        BROWN,
    )
    (leaf,) = survey(model, rgb).leaves
    assert leaf.filled_area_px == pytest.approx(BLADE_PX, rel=0.002)
    assert leaf.eaten_share == pytest.approx(40**2 / (260 * 150), rel=0.02)
    assert leaf.lesion_share == pytest.approx(60**2 / (260 * 150 - 40**2), rel=0.05)
    assert leaf.aspect == pytest.approx(260 / 150, rel=0.01)
    assert leaf.mean_green == pytest.approx(120 - 40 * leaf.lesion_share, abs=1)


def test_leaves_are_numbered_as_one_reads_and_the_cut_one_is_flagged(model):
    rgb = paper()
    for centre in [(600, 130), (200, 160), (150, 420), (770, 400)]:
        paint(rgb, ellipse(centre, (90, 70)))
    found = survey(model, rgb)
    assert [found.numbers[y, x] for x, y in [(200, 160), (600, 130), (150, 420), (770, 400)]] == [1, 2, 3, 4]
    assert [leaf.flags for leaf in found.leaves] == [(), (), (), ("cut",)]
    assert np.bincount(found.numbers.ravel())[1:].tolist() == [leaf.area_px for leaf in found.leaves]


def test_a_leaf_that_is_one_pixel_wide_has_a_centre_and_a_colour():
    rgb, row = paper(4, 12_000, colour=GREEN), Window(1, 0, 1, 12_000)
    mask = np.ones(row[2:], np.uint8)
    (rim,), _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(0, 1))
    leaf = measure_leaf(1, Outline(1, row, mask, [rim[:, 0]], 0), (), rgb, view_of(), NoScale("none"))
    assert (leaf.centre_x_px, leaf.centre_y_px, leaf.mean_green) == pytest.approx((5999.5, 1, 120))


def test_transparent_pixels_are_never_leaf(model):
    valid = np.ones((600, 800), bool)
    valid[:, 400:] = False
    (leaf,) = survey(model, paint(paper(), BLADE), valid).leaves
    assert leaf.area_px == pytest.approx(BLADE_PX / 2, rel=0.01)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 4000), (3000, 2), (40, 40)])
def test_photos_of_any_size_that_are_all_leaf_or_all_paper(model, size):
    assert survey(model, paper(*size), target=True).leaves == ()
    assert all("cut" in leaf.flags for leaf in survey(model, paper(*size, colour=GREEN)).leaves)

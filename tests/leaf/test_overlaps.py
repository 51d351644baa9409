import numpy as np
import pytest
from leaf_drawings import coverage, ellipse

from agriseg.imagery.pixels import Window
from agriseg.leaf.boxes import boxes_of
from agriseg.leaf.overlaps import hidden_leaves

TURN = np.linspace(0, 2 * np.pi, 360, endpoint=False)
HEART = (192, 185) + 6 * np.stack(
    [16 * np.sin(TURN) ** 3, 5 * np.cos(2 * TURN) + 2 * np.cos(3 * TURN) - 13 * np.cos(TURN)], axis=1
)
FOLIAGE = [
    ellipse((192 + 105 * np.cos(turn), 192 + 105 * np.sin(turn)), (75, 55), np.degrees(turn))
    for turn in TURN[::45]
]


def laid(*outlines):
    """The ids of leaves that are laid in this order."""
    instances = np.zeros((384, 384), np.int32)
    for number, outline in enumerate(outlines, start=1):
        instances[coverage(instances.shape, outline) > 0.5] = number
    return instances


@pytest.mark.parametrize(("second_x", "hidden"), [(205, {1}), (238, set()), (249, set()), (280, set())])
def test_only_the_lower_of_two_leaves_is_hidden_and_only_if_a_real_share_is(second_x, hidden):
    assert hidden_leaves(laid(ellipse((100, 192), (75, 50)), ellipse((second_x, 192), (75, 50)))) == hidden


@pytest.mark.parametrize("leaf", [HEART, ellipse((192, 192), (100, 75))], ids=["notched", "oval"])
def test_a_leaf_on_top_of_foliage_is_not_hidden_until_another_is_laid_on_it(leaf):
    number = len(FOLIAGE) + 1
    assert hidden_leaves(laid(*FOLIAGE, leaf)) == set(range(1, number))
    assert number in hidden_leaves(laid(*FOLIAGE, leaf, ellipse((280, 200), (70, 45))))


def test_a_sliver_along_a_leafs_edge_does_not_hide_it():
    assert hidden_leaves(laid(ellipse((197, 192), (100, 70)), ellipse((192, 192), (100, 75)))) == {1}


def test_both_are_hidden_where_nothing_tells_which_is_on_top():
    instances = laid(ellipse((192, 192), (100, 75)))
    instances[:, 192:] *= 2
    assert hidden_leaves(instances) == {1, 2}


def test_boxes_are_tight_also_at_the_frame_and_around_parts():
    ids = np.array([[7, 7, 7, 0], [0, 2, 0, 0], [0, 0, 0, 2]])
    assert boxes_of(ids) == {2: Window(1, 1, 2, 3), 7: Window(0, 0, 1, 3)}
    assert boxes_of(ids * 0) == {}

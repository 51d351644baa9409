import numpy as np

from agriseg.models.main_leaf import main_leaf_mask


def box(rows, cols, inside=1.0, outside=0.0):
    plane = np.full((200, 300), outside, np.float32)
    plane[slice(*rows), slice(*cols)] = inside
    return plane


def test_the_main_leaf_is_cut_from_a_neighbour_that_no_contact_line_separates():
    main = main_leaf_mask(box((40, 160), (20, 150)), box((40, 160), (20, 280)), box((0, 0), (0, 0), 0, -9))
    assert main[40:160, 20:145].all() and not main[:, 157:].any()


def test_a_coarse_target_takes_the_leafs_own_outline():
    leaves, contact = box((40, 160), (20, 280)), box((0, 200), (148, 153), 9, -9)
    main = main_leaf_mask(box((48, 152), (28, 142)), leaves, contact)
    assert main[40:160, 20:150].mean() > 0.97  # The target itself covers 76%.
    assert not main[:, 155:].any() and not main[leaves == 0].any()


def test_nothing_is_cut_where_no_leaf_stands_out():
    assert main_leaf_mask(box((40, 160), (20, 100), 0.3), box((40, 160), (20, 280)), None) is None
    assert main_leaf_mask(box((40, 160), (20, 100)), box((0, 0), (0, 0)), None) is None

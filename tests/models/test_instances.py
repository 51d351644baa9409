import numpy as np

from agriseg.models.instances import OFFSET_UNIT_PX, instance_truth, split_leaves, without_faint_clumps
from agriseg.scoring.instances import symmetric_best_dice

LEAVES = np.zeros((60, 90), np.uint16)
LEAVES[10:41, 10:41], LEAVES[15:50, 41:70], LEAVES[2:12, 76:86] = 1, 7, 3


def test_the_truth_marks_only_where_leaves_meet_and_points_at_their_centres():
    planes, weights = instance_truth(LEAVES, np.zeros(LEAVES.shape, bool))
    assert set(np.nonzero(planes[0])[1]) == {39, 40, 41, 42}
    assert (planes[1:, 10, 20] * OFFSET_UNIT_PX).tolist() == [15, 5]
    assert weights[0, 0] == 0 < weights[20, 20] < weights[5, 80]


def test_touching_leaves_are_split_along_their_contact():
    planes, _ = instance_truth(LEAVES, np.zeros(LEAVES.shape, bool))
    planes[0] = 10 * planes[0] - 5
    assert symmetric_best_dice(split_leaves(LEAVES > 0, planes), LEAVES) > 0.97
    assert split_leaves(LEAVES > 0, None).max() == 2


def test_an_edge_against_unlabelled_pixels_is_a_contact():
    leaves = np.zeros((20, 40), np.uint16)
    leaves[:, 10:30] = 1
    planes, _ = instance_truth(leaves, np.tile(np.arange(40) >= 30, (20, 1)))
    assert planes[0, :, 29].all() and not planes[0, :, :20].any()


def test_a_faint_clump_is_dropped_only_beside_a_sure_one():
    probability = np.zeros((60, 90), np.float32)
    probability[10:40, 10:40], probability[10:20, 70:80] = 0.999, 0.85
    assert np.array_equal(without_faint_clumps(probability), probability > 0.9)
    assert np.array_equal(without_faint_clumps(probability.clip(max=0.85)), probability > 0)
    assert not without_faint_clumps(probability * 0).any()


def test_a_tiny_leaf_counts_in_a_plant_but_not_in_foliage():
    leaves = np.zeros((120, 160), np.uint16)
    leaves[20:100, 20:60], leaves[20:100, 60:100], leaves[20:100, 100:140] = 1, 2, 3
    leaves[50:61, 55:66] = 4

    def count(leaves):
        planes, _ = instance_truth(leaves, np.zeros(leaves.shape, bool))
        return len(np.unique(split_leaves(leaves > 0, 10 * planes - 5)[leaves > 0]))

    assert (count(leaves), count(leaves[20:100, 20:140].copy())) == (4, 3)

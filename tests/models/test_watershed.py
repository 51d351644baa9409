import cv2
import numpy as np
import pytest

from agriseg.models.watershed import watershed


def test_floods_meet_at_the_ridge_however_far_their_seeds_are():
    height = np.tile(-np.abs(np.arange(40, dtype=np.float32) - 30), (9, 1))
    seeds = np.zeros(height.shape, np.int32)
    seeds[4, 0], seeds[4, 39] = 5, 2
    ids = watershed(height, seeds, np.ones(height.shape, bool))
    assert (np.unique(ids[:, :30]).tolist(), np.unique(ids[:, 31:]).tolist()) == ([5], [2])


@pytest.mark.parametrize("seed", range(8))
def test_every_pixel_that_a_seed_can_reach_is_joined_to_one_and_no_other_is(seed):
    random = np.random.default_rng(seed)
    mask = random.random((50, 70)) < 0.62
    is_seed = mask & (random.random(mask.shape) < 0.01)
    seeds = np.int32(np.cumsum(is_seed).reshape(mask.shape) * is_seed)
    ids = watershed(random.random(mask.shape, np.float32), seeds, mask)
    _, parts = cv2.connectedComponents(np.uint8(mask), connectivity=4)
    assert np.array_equal(ids > 0, np.isin(parts, parts[is_seed]))
    assert np.array_equal(ids[is_seed], seeds[is_seed])
    assert np.array_equal(parts[ids > 0], parts[is_seed][ids[ids > 0] - 1])

import numpy as np
import pytest

from agriseg.scoring.confusion import Confusion, count_pairs
from agriseg.scoring.instances import boundary_f1, symmetric_best_dice


def test_the_worked_two_class_matrix():
    scores = Confusion(
        ("background", "leaf"), np.array([[183042349, 3735558], [5603337, 118915268]])
    ).as_dict()
    expected = {
        "miou": 0.939320,
        "mean_recall": 0.967500,
        "mean_precision": 0.969920,
        "mean_f1": 0.968671,
        "pixel_accuracy": 0.970000,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert scores["iou"] == pytest.approx({"background": 0.951456, "leaf": 0.927184}, abs=1e-6)


def test_nodata_and_classes_that_never_occur_are_left_out():
    matrix = count_pairs(np.uint8([0, 0, 1, 255, 1]), np.uint8([0, 1, 1, 1, 255]), 3)
    confusion = Confusion(("a", "b", "c"), matrix)
    assert confusion.iou == {"a": 0.5, "b": 0.5, "c": None}
    assert confusion.miou == 0.5


def test_best_dice_ignores_ids_and_punishes_merges_and_splits():
    truth = np.array([[1, 1, 2, 2]])
    assert symmetric_best_dice(np.array([[70000, 70000, 3, 3]]), truth) == 1
    assert symmetric_best_dice(np.array([[1, 1, 1, 1]]), truth) == pytest.approx(2 / 3)
    assert symmetric_best_dice(np.array([[1, 1, 2, 3]]), truth) == pytest.approx((1 + 2 * 2 / 3) / 3)
    assert symmetric_best_dice(0 * truth, truth) == 0
    assert symmetric_best_dice(0 * truth, 0 * truth) == 1


def test_the_boundary_score_tolerates_a_pixel_but_not_ten():
    truth = np.zeros((200, 200), int)
    truth[:, 100:] = 1
    assert boundary_f1(np.pad(truth, ((0, 0), (1, 0)))[:, :200], truth) == 1
    assert boundary_f1(np.pad(truth, ((0, 0), (10, 0)))[:, :200], truth) == 0

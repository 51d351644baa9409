import numpy as np
import pytest

from agriseg.scoring.confusion import Confusion, count_overlapping, count_pairs
from agriseg.scoring.instances import boundary_f1, count_outlines, symmetric_best_dice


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
        "kappa": 0.937343,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    by_class = {
        "iou": [0.951456, 0.927184],
        "recall": [0.980000, 0.955000],
        "precision": [0.970297, 0.969543],
        "f1": [0.975124, 0.962217],
    }
    for key, values in by_class.items():
        assert list(scores[key].values()) == pytest.approx(values, abs=1e-6)


def test_the_worked_overlapping_labels():
    layers = {1: np.bool_([0, 1, 1, 0]), 2: np.bool_([0, 1, 1, 1])}
    for truth in ([0, 1, 1, 2], [0, 2, 2, 2]):
        matrix = count_overlapping(np.uint8(truth), layers.items(), np.uint8([0, 1, 0, 2]), 3)
        assert matrix.tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 2]]
    confusion = Confusion(("a", "b", "c"), matrix)
    assert [*confusion.iou.values(), confusion.miou] == pytest.approx([1 / 3, 1 / 2, 2 / 3, 0.5])


def test_overlapping_labels_are_counted_as_the_rule_says_pixel_by_pixel():
    random = np.random.default_rng(0)
    layers = {id_: random.random(500) < 0.3 for id_ in (1, 2, 3)}
    truth = np.uint8(np.max([id_ * marked for id_, marked in layers.items()], axis=0))
    predicted = random.integers(0, 4, 500, np.uint8)
    truth[:40], predicted[20:60] = 255, 255
    expected = np.zeros((4, 4), int)
    for pixel in range(60, 500):
        labels = [id_ for id_, marked in layers.items() if marked[pixel]] or [0]
        for label in labels:
            expected[label, label if predicted[pixel] in labels else predicted[pixel]] += 1
    np.testing.assert_array_equal(count_overlapping(truth, layers.items(), predicted, 4), expected)


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_scikit_learns(seed):
    """Small draws of uneven classes leave some out of the truth, the prediction or both."""
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(seed)
    classes = int(random.integers(2, 20))
    truth, guess = (np.uint8(random.choice(classes, 90, p=random.dirichlet([0.5] * classes))) for _ in "ab")
    predicted = np.where(random.random(90) < 0.4, truth, guess)
    ours = Confusion(tuple(map(str, range(classes))), count_pairs(truth, predicted, classes)).as_dict()
    assert ours["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert ours["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average=None, zero_division=0
    )
    iou = metrics.jaccard_score(truth, predicted, average=None)
    for key, theirs in {"iou": iou, "recall": recall, "precision": precision, "f1": f1}.items():
        assert [ours[key][str(id_)] or 0 for id_ in np.union1d(truth, predicted)] == pytest.approx(theirs)
        assert ours["miou" if key == "iou" else f"mean_{key}"] == pytest.approx(theirs.mean())


def test_kappa_is_absent_where_only_one_class_occurs():
    assert Confusion(("a", "b"), np.array([[7, 0], [0, 0]])).kappa is None


def test_the_edge_of_the_scored_pixels_is_no_outline():
    truth = np.uint8([[0, 0, 1, 1, 255, 255]])
    counts = count_outlines(np.uint8([[0, 0, 0, 0, 1, 1]]), truth, truth != 255, truth.shape)
    assert counts.tolist() == [[0, 0], [0, 1]]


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

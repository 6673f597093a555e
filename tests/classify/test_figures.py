"""Intervals, baselines, calibration and thresholds."""

import numpy as np
import pytest
from scipy.stats import binomtest

from bowdist.classify.confidence import acceptance, by_threshold, calibration
from bowdist.classify.intervals import intervals
from bowdist.classify.metrics import accuracies


@pytest.mark.parametrize(("right", "images"), [(80, 100), (100, 100), (0, 60), (1500, 2000)])
def test_the_interval_of_independent_images_is_wilsons(right, images):
    expected = binomtest(right, images).proportion_ci(method="wilson")
    plain, _ = intervals(np.arange(images) < right, np.arange(images) % 2, np.arange(images))
    assert plain == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("counts", [(10, 10, 10), (43, 6, 4, 4, 3, 2)])
def test_intervals_hold_the_truth_when_images_come_in_groups(random, counts):
    recalls, covered = np.linspace(0.85, 0.4, len(counts)), np.zeros((2, 2))
    of_group = np.repeat(np.arange(len(counts)), counts)
    truths = recalls[of_group].mean(), recalls.mean()
    groups = np.arange(len(of_group)).repeat(6)
    for _ in range(200):
        is_right = (random.random(len(of_group)) < recalls[of_group])[groups]
        for row, own in enumerate([groups, np.arange(len(groups))]):
            found = intervals(is_right, of_group[groups], own)
            covered[row] += [
                low <= it <= high for it, (low, high) in zip(truths, found, strict=True)
            ]
    assert covered[0].min() >= 0.9 * 200 > 0.75 * 200 >= covered[1].max()


def test_one_mistake_does_not_narrow_the_interval_of_a_few_groups():
    groups = np.arange(60) // 10
    flawless, flawed = (intervals(np.arange(60) >= it, groups % 2, groups)[0] for it in (0, 1))
    assert flawless[0] < 0.6 < flawed[0] < 0.7


def test_the_baselines_always_answer_the_commonest_class():
    labels = np.repeat([0, 1, 3], [2, 7, 1])
    figures = accuracies(labels, np.ones(10, int), np.arange(10))
    assert figures["baselines"] == pytest.approx({"accuracy": 0.7, "mean_class_accuracy": 1 / 3})
    assert figures["baselines"].items() <= figures.items()


def test_the_calibration_error_is_the_mean_gap_between_score_and_accuracy():
    scores, is_right = np.repeat([0.5, 1.0], [10, 30]), np.arange(40) >= 2
    found = calibration(scores, is_right)
    assert found["error"] == pytest.approx(0.3 / 4)
    assert found["bins"][0] == {"images": 10, "score": 0.5, "accuracy": 0.8}


def test_acceptance_takes_all_images_of_a_score_or_none():
    scores = np.repeat([0.9, 0.8, 0.3], [10, 30, 10])
    is_right = ~np.isin(np.arange(50), [39, 47, 48, 49])
    assert [(it["threshold"], it["images"]) for it in acceptance(scores, is_right)] == [
        (0.8, 40),
        (0.9, 10),
    ]
    assert acceptance(scores, ~is_right)[0] == {
        "accuracy": 0.95,
        "threshold": None,
        "images": 0,
        "share": 0,
    }


def test_a_higher_threshold_trades_recall_for_precision():
    labels, predicted = np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1])
    first, second = by_threshold(labels, predicted, np.array([0.95, 0.6, 0.6, 0.4]), 2)
    assert first == [(2 / 3, 1), (1, 0.5), (1, 0.5), (None, 0)]
    assert second[0] == (None, 0)

import numpy as np
import pytest
from scipy.stats import binomtest

from bowdist.classify.metrics import Tally
from bowdist.classify.significance import (
    class_given_up,
    is_worse_on_other_images,
    is_worse_on_same_images,
)


def outcomes(won, lost, images):
    return np.repeat([[1, 0], [0, 1], [1, 1]], [won, lost, images - won - lost], axis=0).T == 1


@pytest.mark.parametrize(
    ("won", "lost", "images"),
    [(0, 5, 20), (0, 4, 20), (40, 50, 500), (30, 50, 500), (0, 9, 1000), (0, 10, 1000), (9, 1, 20)],
)
def test_with_one_class_the_test_is_mcnemars(won, lost, images):
    chance = binomtest(won, won + lost, alternative="less").pvalue
    expected = lost - won >= images / 100 and chance < 0.05
    assert (
        is_worse_on_same_images(
            *outcomes(won, lost, images), np.zeros(images, int), np.arange(images)
        )
        == expected
    )


def test_gains_in_a_large_class_do_not_hide_the_loss_of_a_small_one():
    new, old = np.hstack([outcomes(20, 0, 1000), outcomes(0, 6, 8)])
    assert new.mean() > old.mean()
    assert is_worse_on_same_images(new, old, np.repeat([0, 1], [1000, 8]), np.arange(1008))


@pytest.mark.parametrize(("classes", "images"), [(2, 30), (10, 3), (100, 5), (1000, 2)])
def test_equally_good_classifiers_seldom_raise_an_objection(random, classes, images):
    labels, objections = np.repeat(np.arange(classes), images), np.zeros(3)
    recalls = random.beta(4, 1, classes)[labels]
    for _ in range(200):
        new, old = random.random((2, len(labels))) < recalls
        tallies = [Tally.of(it, labels, classes) for it in (new, old)]
        objections += [
            is_worse_on_same_images(new, old, labels, np.arange(len(labels))),
            is_worse_on_other_images(*tallies),
            class_given_up(*tallies) is not None,
        ]
    assert max(objections) <= 0.09 * 200


@pytest.mark.parametrize(("right", "expected"), [((95, 90, 0), 2), ((95, 90, 1), None)])
def test_a_class_too_small_to_move_the_mean_beyond_chance_may_be_given_up(right, expected):
    images = 100, 100, 3
    assert class_given_up(Tally(right, images), Tally((95, 90, 3), images)) == expected


def test_a_few_groups_are_no_evidence_however_many_images_they_have():
    labels, old, new = np.zeros(200, int), np.ones(200, bool), np.arange(200) >= 20
    assert is_worse_on_same_images(new, old, labels, np.arange(200))
    assert not is_worse_on_same_images(new, old, labels, np.arange(200) // 10)

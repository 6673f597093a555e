from itertools import combinations

import numpy as np
import pytest

from bowdist.blocks import side_by_side
from bowdist.reduction.mining import Mining


def count_slowly(transaction, others, support, classes):
    """`others` are training transactions with their classes."""
    counts = np.zeros(classes)
    for size in range(1, len(transaction) + 1):
        for items in combinations(transaction, size):
            holders = [label for other, label in others if set(items) <= set(other)]
            if len(holders) >= support and len(set(holders)) == 1:
                counts[holders[0]] += 1
    return counts


@pytest.mark.parametrize("support", [1, 2, 3])
def test_features_count_the_patterns_of_the_other_training_images(random, support):
    labels, fitted = np.arange(45) % 3, np.arange(45) < 36
    vectors = (random.random((45, 20)) + 0.4 * (np.arange(20) % 3 == labels[:, None])).astype("f4")
    mining = Mining(subsets=4, subset_size=9, items=3, support=support)
    patterns, (same, mined) = mining.fit([vectors], labels, fitted, seed=0)

    standard = (vectors - vectors[fitted].mean(axis=0)) / vectors[fitted].std(axis=0)
    expected = np.zeros((45, 4, 3))
    for number, subset in enumerate(patterns.subsets):
        transactions = np.argsort(-standard[:, subset], axis=1)[:, :3]
        for image, own in enumerate(transactions):
            others = [(transactions[it], labels[it]) for it in range(36) if it != image]
            expected[image, number] = count_slowly(own, others, support, 3)
    assert expected.any()
    assert same is vectors
    assert side_by_side([mined]) ** 2 == pytest.approx(expected.reshape(45, -1), abs=1e-4)
    assert np.array_equal(side_by_side(patterns([vectors[36:]])[1:]), side_by_side([mined])[36:])


def test_groups_add_up_their_subsets(random):
    arguments = [random.random((30, 40), "f4")], np.arange(30) % 2, np.ones(30, bool), 0
    apart, grouped = (Mining(subsets=6, groups=it).fit(*arguments)[1][1] ** 2 for it in (None, 2))
    assert grouped == pytest.approx(apart.reshape(30, 3, 4).sum(axis=1), abs=1e-4)

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bowdist.classify.audit import is_doubtful, out_of_fold_probabilities, shortcuts
from bowdist.classify.relevance import relevance_of


def named(random, truth, labels, signal, copies=1):
    rows = random.normal(size=(len(truth), 30)) + signal * np.eye(30)[truth]
    rows, labels, groups = (
        it.repeat(copies, axis=0) for it in (rows, labels, np.arange(len(truth)))
    )
    distances = cdist(rows, rows, "cosine").astype("f4")
    return is_doubtful(*out_of_fold_probabilities(distances, labels, groups), labels, groups)[
        ::copies
    ]


@pytest.mark.parametrize(("classes", "copies"), [(2, 1), (8, 1), (3, 3)])
def test_swapped_labels_are_named_even_if_their_copies_agree(random, classes, copies):
    truth, is_swapped = np.arange(300) % classes, np.arange(300) % 19 == 0
    found = named(random, truth, (truth + is_swapped) % classes, 5, copies)
    assert found[is_swapped].mean() >= 0.8 <= is_swapped[found].mean()


@pytest.mark.parametrize("signal", [0, 1, 2])
@pytest.mark.parametrize("sizes", [(100, 100, 100), (240, 30, 30)])
def test_classes_that_are_merely_hard_are_not_blamed(random, sizes, signal):
    labels = np.repeat(range(3), sizes)
    assert named(random, labels, labels, signal).mean() <= 0.03


def test_a_class_that_mostly_looks_like_another_is_not_blamed(random):
    labels = np.repeat(range(3), [100, 100, 30])
    truth = np.where(np.arange(230) >= 210, 0, labels)
    assert not named(random, truth, labels, 5)[labels == 2].any()


def test_a_class_with_sizes_of_its_own_is_found_and_no_other(random):
    labels, sizes = np.arange(300) % 5, random.integers(200, 500, (300, 2))
    assert shortcuts(np.log(sizes), labels, np.arange(300)) == {}
    assert shortcuts(np.zeros((300, 1)), labels, np.arange(300)) == {}
    sizes[labels == 3] = 64
    assert shortcuts(np.log(sizes), labels, np.arange(300)) == {3: (1, 1)}


def test_a_size_that_only_a_group_shares_is_no_shortcut(random):
    groups = np.arange(600) // 6
    assert shortcuts(np.log(random.integers(200, 500, (100, 2)))[groups], groups % 2, groups) == {}


def test_relevance_is_the_share_of_variance_between_the_classes(random):
    labels, fitted = np.arange(90) % 3, np.arange(90) < 60
    block = (random.random((90, 4)) + np.outer(labels, [0, 0.2, 1, 0])).astype("f4")
    block[:, 3] = 0
    own = block[fitted, :3]
    shares = np.var([own[labels[fitted] == it].mean(axis=0) for it in range(3)], axis=0) / own.var(
        axis=0
    )
    expected = np.append(shares, 0) ** 0.5
    assert relevance_of(block, labels, fitted, 0.5) == pytest.approx(
        expected / expected.mean(), abs=1e-4
    )

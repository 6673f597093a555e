import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bowdist.codebook.forest import Forest


def test_words_are_the_leaves_that_scikit_learn_finds(random):
    rows, labels = random.integers(0, 9, (900, 7), np.uint8), random.integers(3, size=600)
    words = Forest.grow(rows[:600], labels, trees=3, leaves=40, seed=5).words(rows)
    reference = ExtraTreesClassifier(3, criterion="entropy", max_leaf_nodes=40, random_state=5)
    leaves = reference.fit(rows[:600], labels).apply(rows)
    for tree in range(3):
        expected = np.unique(leaves[:, tree], return_inverse=True)[1] + 40 * tree
        assert np.array_equal(words[:, tree], expected)


def test_descriptors_that_cannot_be_split_share_one_word_a_tree():
    rows = np.zeros((10, 4), np.uint8)
    forest = Forest.grow(rows, np.arange(10) % 2, trees=2, leaves=8, seed=0)
    assert forest.words(rows).tolist() == [[0, 8]] * 10

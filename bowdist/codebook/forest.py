"""The randomised clustering forest of Moosmann, Triggs and Jurie (2006): each leaf is a word."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Integers, read_only
from bowdist.registry import stored
from bowdist.simd.jit import kernel

_ROWS_AT_ONCE = 128


@stored("forest", "nodes")
@dataclass(frozen=True)
class Forest:
    """A codebook of trees whose leaves are words.

    `nodes` is (trees, nodes, 3): a column, its largest value to go left, and the left child.
    The right child follows the left. A leaf's column is -1, and its value is its word.
    """

    nodes: Integers

    @classmethod
    def grow(cls, descriptors: Bytes, labels: Integers, trees: int, leaves: int, seed: int) -> Self:
        """Extremely randomised trees that tell the labels of the descriptors' images apart."""
        from sklearn.ensemble import ExtraTreesClassifier  # Slow to import.

        grown = ExtraTreesClassifier(
            trees, criterion="entropy", max_leaf_nodes=leaves, random_state=seed % 2**32
        ).fit(descriptors, labels)
        nodes = np.zeros((trees, 2 * leaves - 1, 3), np.int32)
        for number, tree in enumerate(it.tree_ for it in grown.estimators_):
            is_leaf = tree.children_left < 0
            words = number * leaves + np.cumsum(is_leaf) - 1
            nodes[number, : tree.node_count] = np.column_stack(
                [
                    np.where(is_leaf, -1, tree.feature),
                    np.where(is_leaf, words, np.floor(tree.threshold)),
                    tree.children_left,
                ]
            )
        return cls(nodes)

    def words(self, descriptors: Bytes) -> Integers:
        """Return (descriptors, trees) uint16 words: a descriptor votes once in each tree."""
        words = np.empty((len(descriptors), len(self.nodes)), np.uint16)
        _descend(read_only(descriptors), self.nodes, words)
        return words


@kernel
def _descend(descriptors: Bytes, nodes: Integers, words: Integers) -> None:
    """Many rows go down a level at a time, so that none waits for another or for a branch."""
    rows, places = np.empty((2, _ROWS_AT_ONCE), np.uint32)
    for start in range(0, len(descriptors), _ROWS_AT_ONCE):
        for number, tree in enumerate(nodes):
            count = min(_ROWS_AT_ONCE, len(descriptors) - start)
            for at in range(count):
                rows[at], places[at] = start + at, 0
            while count:
                kept = 0
                for at in range(count):
                    row, node = rows[at], places[at]
                    column, value = tree[node, 0], tree[node, 1]
                    words[row, number] = value
                    rows[np.uintp(kept)] = row
                    places[np.uintp(kept)] = tree[node, 2] + (descriptors[row, column] > value)
                    kept += column >= 0
                count = kept

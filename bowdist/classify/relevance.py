"""Weights for a histogram's values, by how well each tells the classes apart."""

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, Signed


def relevance_of(
    block: Block | Signed, labels: Integers, fitted: Array, power: float
) -> Floats | None:
    """Return each column's share of variance that lies between the classes, to a power.

    The classes weigh alike, and only the `fitted` rows count. The mean weight is 1. A block that is
    signed or factored has none.
    """
    if not power or not isinstance(block, np.ndarray):
        return None
    means, spreads = [], np.zeros(block.shape[1])
    for label in np.unique(labels[fitted]):
        own = block[(labels == label) & fitted].astype(np.float64)
        means.append(own.mean(axis=0))
        spreads += own.var(axis=0)
    between, within = np.var(means, axis=0), spreads / len(means)
    weights = (between / (between + within + 1e-12)) ** power
    return (weights / weights.mean()).astype(np.float32) if weights.any() else None

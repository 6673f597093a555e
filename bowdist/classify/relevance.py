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
    members = (labels == np.unique(labels[fitted])[:, None]) & fitted
    shares = members / members.sum(axis=1, keepdims=True)
    # In float64 the order in which BLAS adds does not show.
    means = shares @ block
    within = (shares.mean(axis=0) @ np.square(block) - (means**2).mean(axis=0)).clip(0)
    between = means.var(axis=0)
    weights = (between / (between + within + 1e-12)) ** power
    return (weights / weights.mean()).astype(np.float32) if weights.any() else None

"""The nearest word and DITC as matrix products, in blocks that stay in the cache."""

import numpy as np
from scipy import sparse

from bowdist.arrays import Floats, Integers
from bowdist.information import log_shares, spread

_BLOCK_VALUES = 2**18
_MOST_STEPS = 50


def nearest(rows: Floats, centres: Floats) -> Integers:
    """The centres' squared lengths ride in the product, as one more column."""
    halves = np.einsum("ij,ij->i", centres, centres) / 2
    ones = np.ones(len(rows), np.float32)
    return _best(np.column_stack([rows, ones]), np.column_stack([centres, -halves]))


def ditc(table: Floats, size: int, target: float) -> None:
    """From bowdist's start, move each bin to the best of all clusters, down to a loss."""
    table = table[table.any(axis=1)]
    mass, likeliest = table.sum(axis=1), table.argmax(axis=1)
    bins, unmerged = np.arange(len(table)), spread(table).sum(dtype=np.float64)
    clusters: Integers = np.empty(len(table), np.intp)
    clusters[np.argsort(likeliest + table[bins, likeliest] / mass / 2)] = bins * size // len(table)
    for _ in range(_MOST_STEPS):
        members = sparse.csr_array((np.ones_like(mass), (clusters, bins)), (size, len(table)))
        sums = (members @ table).astype(np.float64)
        if (spread(sums).sum() - unmerged) / mass.sum() <= target:
            return
        clusters = _best(table, log_shares(sums).astype(np.float32))
    raise RuntimeError(f"the loss of {target} was not reached in {_MOST_STEPS} steps")


def _best(rows: Floats, columns: Floats) -> Integers:
    step = max(256, _BLOCK_VALUES // len(columns))
    blocks = (rows[at : at + step] @ columns.T for at in range(0, len(rows), step))
    return np.concatenate([block.argmax(axis=1) for block in blocks])

"""Information in tables of mass, in nats."""

import numpy as np

from bowdist.arrays import Floats


def mutual_information(tables: Floats) -> Floats:
    """Return the information between each table's last two axes; 0 for a table of zeros."""
    rows, columns = tables.sum(axis=-1), tables.sum(axis=-2)
    mass = rows.sum(axis=-1)
    entropies = spread(rows) + spread(columns) - spread(tables.reshape(*tables.shape[:-2], -1))
    information: Floats = entropies / np.where(mass > 0, mass, 1)
    return information


def spread(rows: Floats) -> Floats:
    """Each row's entropy times its mass."""
    spreads: Floats = -np.einsum("...i,...i->...", rows, log_shares(rows))
    return spreads


def log_shares(rows: Floats) -> Floats:
    """The logarithm of each value's share of its row, and a large negative number for none."""
    tiny = np.finfo(np.float32).tiny
    shares = rows / np.maximum(rows.sum(axis=-1, keepdims=True), tiny)
    logarithms: Floats = np.log(np.maximum(shares, tiny, out=shares), out=shares)
    return logarithms

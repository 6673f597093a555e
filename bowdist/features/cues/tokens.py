"""A network's tokens as descriptors: each one's positive values, and then its negative ones.

Splitting the signs keeps a token's whole length within narrow bytes, where an offset would spend
most of it. A token of another width is first projected on fixed random directions.
"""

from functools import cache

import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.lattice import LENGTH, PEAK
from bowdist.features.symmetry import Symmetry

TOKENS = "tokens"

_WIDTH = 384


def split_signs(rows: Floats) -> Floats:
    """Return rows of length 1 and twice the width, with no negative value."""
    unit = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))
    return np.hstack([unit, -unit]).clip(0)


def as_descriptors(tokens: Floats) -> Bytes:
    rows = tokens if tokens.shape[1] == _WIDTH else tokens @ _directions(tokens.shape[1])
    return np.rint(LENGTH * split_signs(rows)).clip(0, PEAK).astype(np.uint8)


@cache
def _directions(width: int) -> Floats:
    """NumPy never changes what its old generator gives, so stored models stay valid."""
    return np.random.RandomState(0).normal(size=(width, _WIDTH)).astype(np.float32)


def _not_of_pixels(pixels: Bytes, stride: int) -> Bytes:
    raise TypeError("only a network gives tokens")


CUES = {TOKENS: Cue(_not_of_pixels, Symmetry.unmoved(2 * _WIDTH))}

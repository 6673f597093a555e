"""Joining several cues into one descriptor."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from bowdist.arrays import Bytes, read_only
from bowdist.features.cues import CUES
from bowdist.features.lattice import LENGTH
from bowdist.features.symmetry import Symmetry
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, rint, store

_LANES = 8


def join_cues(descriptors: Mapping[str, Bytes], weights: Mapping[str, float]) -> Bytes:
    """Put cues side by side, with lengths in proportion to `weights` and LENGTH at most in all."""
    if len(weights) == 1:
        return descriptors[next(iter(weights))]
    parts = [(descriptors[name], scale) for name, scale in _scales(*weights.items()).items()]
    joined = np.empty((len(parts[0][0]), sum(rows.shape[1] for rows, _ in parts)), np.uint8)
    start = 0
    for rows, scale in parts:
        _write_scaled(read_only(rows), np.float32(scale), joined, start)
        start += rows.shape[1]
    return joined


def joined_symmetry(weights: Mapping[str, float]) -> Symmetry:
    """Return the symmetry of the descriptors that `join_cues` gives."""
    return _symmetry(*weights.items())


@cache
def _symmetry(*weights: tuple[str, float]) -> Symmetry:
    scales = _scales(*weights)
    return Symmetry.join([CUES[name].symmetry for name in scales], list(scales.values()))


@cache
def _scales(*pairs: tuple[str, float]) -> dict[str, float]:
    weights = dict(pairs)
    unit = min(
        LENGTH / math.hypot(*weights.values()),
        *(CUES[name].length / weight for name, weight in weights.items()),
    )
    return {name: unit * weights[name] / CUES[name].length for name in sorted(weights)}


@kernel
def _write_scaled(rows: Bytes, scale: np.float32, out: Bytes, start: int) -> None:
    """Write rounded multiples of the rows into some columns. The scale is 1 at most."""
    width = rows.shape[1]
    for row in range(len(rows)):
        for column in range(width if width < _LANES else 0):
            out[row, start + column] = np.rint(np.float32(rows[row, column]) * scale)
        for first in range(0, width if width >= _LANES else 0, _LANES):
            at = min(first, width - _LANES)
            values = convert(load(rows, (row, at), _LANES), np.float32)
            store(out, (row, start + at), convert(rint(values * scale), np.uint8))

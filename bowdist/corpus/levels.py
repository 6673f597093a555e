"""From values of more than 8 bits to bytes: which value is black, and which is white."""

import math
from collections.abc import Mapping

import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.features.feature_set import Levels, NumberKind

_KINDS: Mapping[str, NumberKind] = {"u": "unsigned", "i": "signed", "f": "float"}
_NO_DATA, _HUGE = (-9999, -99999), 1e30
_OVERSHOOT = 0.1  # as resampling and sharpening leave in floats


def extremes(values: Array) -> Levels:
    """Return the least and the greatest value, under the kind of number that they are."""
    finite = values if values.dtype.kind == "u" else values[~_is_missing(values)]
    if not finite.size:
        return {}
    return {_KINDS[values.dtype.kind]: (float(finite.min()), float(finite.max()))}


def levels_for(found: Levels) -> Levels:
    """Widen extremes to the usual range that holds them, such as that of 12 bits."""
    widen = {"float": _for_floats}
    return {kind: widen.get(kind, _for_integers)(*it) for kind, it in found.items()}


def to_bytes(values: Array, levels: Levels) -> Bytes:
    """Scale by the levels given for this kind of number, or else by the values' own."""
    if values.dtype == np.uint8:
        return values
    kind = _KINDS[values.dtype.kind]
    black, white = levels.get(kind) or levels_for(extremes(values)).get(kind, (0, 1))
    reals = values.astype(np.promote_types(values.dtype, np.float32))
    if kind == "float":
        reals[_is_missing(reals)] = black
        scaled = (reals - black) * 255 / (white - black) + 0.5
    else:  # Whole numbers fall into 256 equal bins, which keeps their upper bits.
        scaled = (reals - black) * 256 / (white - black + 1)
    return np.asarray(scaled.clip(0, 255), np.uint8)


def _is_missing(values: Array) -> Array:
    """Mark NaN, and the values that by custom stand for no data even where no tag says so."""
    missing: Array = ~(np.abs(values, dtype=np.float64) < _HUGE) | np.isin(values, _NO_DATA)
    return missing


def _for_integers(least: float, greatest: float) -> tuple[float, float]:
    black = -(2 ** (-int(least) - 1).bit_length()) if least < 0 else 0
    bits = max(8, (int(greatest) - black).bit_length())
    return black, black + 2 ** (bits + bits % 2) - 1


def _for_floats(least: float, greatest: float) -> tuple[float, float]:
    for black, white in (0, 1), (-1, 1), (0, 255):
        slack = _OVERSHOOT * (white - black)
        is_inside = black - slack <= least and greatest <= white + slack
        if is_inside and greatest - least > slack / 4:
            return black, white
    # Rounded outwards, so that a corpus can grow a little and keep them.
    step = 2.0 ** math.floor(math.log2((greatest / 8 - least / 8) or abs(least) / 8 or 1))
    return math.floor(least / step) * step, (math.floor(greatest / step) + 1) * step

"""Joining several cues into one descriptor."""

import math
from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

from bowdist.arrays import Bytes
from bowdist.features.cues import CUES
from bowdist.features.lattice import LENGTH
from bowdist.features.symmetry import Symmetry


def join_cues(descriptors: Mapping[str, Bytes], weights: Mapping[str, float]) -> Bytes:
    """Put cues side by side, with lengths in proportion to `weights` and LENGTH at most in all."""
    if len(weights) == 1:
        return descriptors[next(iter(weights))]
    parts = ((descriptors[name], scale) for name, scale in _scales(weights).items())
    # OpenCV gives None for no rows.
    scaled = [cv2.convertScaleAbs(rows, alpha=it) if len(rows) else rows for rows, it in parts]
    return np.concatenate(scaled, axis=1, dtype=np.uint8)


def joined_symmetry(weights: Mapping[str, float]) -> Symmetry:
    """Return the symmetry of the descriptors that `join_cues` gives."""
    return _symmetry(*weights.items())


@cache
def _symmetry(*weights: tuple[str, float]) -> Symmetry:
    scales = _scales(dict(weights))
    return Symmetry.join([CUES[name].symmetry for name in scales], list(scales.values()))


def _scales(weights: Mapping[str, float]) -> dict[str, float]:
    unit = min(
        LENGTH / math.hypot(*weights.values()),
        *(CUES[name].length / weight for name, weight in weights.items()),
    )
    return {name: unit * weights[name] / CUES[name].length for name in sorted(weights)}

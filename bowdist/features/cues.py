"""The kinds of descriptor, by their names in a recipe, and how several are joined into one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.features import color_names, hue, opponent, sift
from bowdist.features.lattice import LENGTH


@dataclass(frozen=True)
class Cue:
    width: int
    length: int  # what a descriptor of length 1 is scaled to
    needs_color: bool
    describe: Callable[[Bytes, int], Bytes]  # from pixels and the stride in cells


CUES = {
    "sift": Cue(
        sift.WIDTH, LENGTH, False, lambda gray, stride: sift.dense_sift(gray, stride, root=False)
    ),
    "root-sift": Cue(
        sift.WIDTH, LENGTH, False, lambda gray, stride: sift.dense_sift(gray, stride, root=True)
    ),
    "color-names": Cue(
        color_names.WIDTH,
        color_names.LENGTH,
        True,
        lambda rgb, stride: color_names.default_table().describe(rgb, stride),
    ),
    "hue": Cue(hue.WIDTH, LENGTH, True, lambda rgb, stride: hue.hue_table().describe(rgb, stride)),
    "chroma-sift": Cue(opponent.CHROMA_SIFT_WIDTH, LENGTH, True, opponent.chroma_sift),
    "color-moments": Cue(opponent.MOMENTS_WIDTH, LENGTH, True, opponent.color_moments),
}


def join_cues(descriptors: Mapping[str, Bytes], weights: Mapping[str, float]) -> Bytes:
    """Put cues side by side, with lengths in proportion to `weights` and LENGTH at most in all."""
    names = sorted(weights)
    if len(names) == 1:
        return descriptors[names[0]]
    unit = min(
        LENGTH / math.hypot(*weights.values()),
        *(CUES[name].length / weights[name] for name in names),
    )
    parts: list[Array] = []
    for name in names:
        scaled = np.rint(np.arange(256) * unit * weights[name] / CUES[name].length)
        rows = descriptors[name]
        parts.append(cv2.LUT(rows, scaled.astype(np.uint8)) if len(rows) else rows)
    return np.concatenate(parts, axis=1)

"""The kinds of descriptor, by their names in a recipe, and how several are joined into one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from bowdist.arrays import Bytes
from bowdist.features import color_names, hue, opponent, sift
from bowdist.features.lattice import LENGTH
from bowdist.features.symmetry import Symmetry


@dataclass(frozen=True)
class Cue:
    symmetry: Symmetry
    length: int  # what a descriptor of length 1 is scaled to
    needs_color: bool
    describe: Callable[[Bytes, int], Bytes]  # from pixels and the stride in cells

    @property
    def width(self) -> int:
        return int(self.symmetry.sources.shape[1])


CUES = {
    "sift": Cue(sift.SYMMETRY, LENGTH, False, partial(sift.dense_sift, root=False)),
    "root-sift": Cue(sift.SYMMETRY, LENGTH, False, partial(sift.dense_sift, root=True)),
    "color-names": Cue(
        Symmetry.unmoved(color_names.WIDTH),
        color_names.LENGTH,
        True,
        lambda rgb, stride: color_names.default_table().describe(rgb, stride),
    ),
    "hue": Cue(
        Symmetry.unmoved(hue.WIDTH),
        LENGTH,
        True,
        lambda rgb, stride: hue.hue_table().describe(rgb, stride),
    ),
    "chroma-sift": Cue(opponent.CHROMA_SIFT_SYMMETRY, LENGTH, True, opponent.chroma_sift),
    "color-moments": Cue(opponent.MOMENTS_SYMMETRY, LENGTH, True, opponent.color_moments),
}


def join_cues(descriptors: Mapping[str, Bytes], weights: Mapping[str, float]) -> Bytes:
    """Put cues side by side, with lengths in proportion to `weights` and LENGTH at most in all."""
    if len(weights) == 1:
        return descriptors[next(iter(weights))]
    parts = ((descriptors[name], scale) for name, scale in _scales(weights).items())
    # OpenCV gives None for no rows.
    scaled = [cv2.convertScaleAbs(rows, alpha=it) if len(rows) else rows for rows, it in parts]
    return np.concatenate(scaled, axis=1, dtype=np.uint8)


def joined_symmetry(weights: Mapping[str, float]) -> Symmetry:
    scales = _scales(weights)
    return Symmetry.join([CUES[name].symmetry for name in scales], list(scales.values()))


def _scales(weights: Mapping[str, float]) -> dict[str, float]:
    unit = min(
        LENGTH / math.hypot(*weights.values()),
        *(CUES[name].length / weight for name, weight in weights.items()),
    )
    return {name: unit * weights[name] / CUES[name].length for name in sorted(weights)}

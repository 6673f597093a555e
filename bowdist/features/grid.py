"""Describing an image at every patch of a grid, at one or several scales."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bowdist.arrays import Bytes
from bowdist.features.cue import Cue
from bowdist.features.lattice import CELL, PATCH, patches_along
from bowdist.features.patches import Patches, locate
from bowdist.features.scaling import resize, to_gray
from bowdist.features.segmentation import Foreground


def scale_for(rgb: Bytes, sizes: Sequence[float]) -> Iterator[Bytes]:
    """Yield the image at each size at which a patch of the rising `sizes` measures PATCH pixels."""
    height, width, _ = rgb.shape
    for size in sizes:
        scaled = resize(rgb, *_scaled(width, height, size))
        yield scaled
        if size > PATCH:
            rgb = scaled


def describe_grid(
    scales: Sequence[Bytes], cues: Mapping[str, Cue], step: int, foreground: Foreground
) -> Patches:
    """Describe a patch every `step` pixels of the image at each of its scales."""
    stride, parts = step // CELL, []
    for scale, rgb in enumerate(scales):
        height, width, _ = rgb.shape
        x, y = (
            (np.arange(patches_along(side, stride)) * step + PATCH / 2) / side
            for side in (width, height)
        )
        positions = locate(x, y[:, None], (PATCH / width, PATCH / height), scale, foreground)
        descriptors = {
            name: cue.describe(rgb if cue.needs_color else to_gray(rgb), stride)
            for name, cue in cues.items()
        }
        parts.append(Patches(positions, descriptors))
    return Patches.join(parts)


def count_grid(width: int, height: int, sizes: Sequence[float], step: int) -> int:
    """Count the patches of an image of this size, over all scales."""
    shapes = (_scaled(width, height, size) for size in sizes)
    return sum(math.prod(patches_along(side, step // CELL) for side in it) for it in shapes)


def _scaled(width: int, height: int, size: float) -> list[int]:
    """Return the image's size at one scale. Even a sliver of an image has one patch."""
    return [max(PATCH, round(side * PATCH / size)) for side in (width, height)]

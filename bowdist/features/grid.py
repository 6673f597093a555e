"""Describing an image at every patch of a grid, at one or several scales."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bowdist.arrays import Bytes
from bowdist.features.cues import Cue
from bowdist.features.lattice import CELL, PATCH, patches_along
from bowdist.features.patches import Patches, locate
from bowdist.features.scaling import resize, to_gray


def describe_grid(
    rgb: Bytes,
    cues: Mapping[str, Cue],
    sizes: Sequence[float],
    step: int,
    foreground: Bytes | None,
) -> Patches:
    """Patches of each of the rising `sizes`, in pixels, every `step` sixteenths of their size."""
    stride = step // CELL
    # Gray is scaled apart from color, so that a cue does not depend on which others are asked for.
    ladders = {
        needs_color: list(_scales(rgb if needs_color else to_gray(rgb), sizes))
        for needs_color in {cue.needs_color for cue in cues.values()}
    }
    parts = []
    for scale, size in enumerate(sizes):
        width, height = _scaled(rgb.shape[1], rgb.shape[0], size)
        x, y = (
            (np.arange(patches_along(side, stride)) * step + PATCH / 2) / side
            for side in (width, height)
        )
        positions = locate(x, y[:, None], (PATCH / width, PATCH / height), scale, foreground)
        descriptors = {
            name: cue.describe(ladders[cue.needs_color][scale], stride)
            for name, cue in cues.items()
        }
        parts.append(Patches(positions, descriptors))
    return Patches.join(parts)


def count_grid(width: int, height: int, sizes: Sequence[float], step: int) -> int:
    shapes = (_scaled(width, height, size) for size in sizes)
    return sum(math.prod(patches_along(side, step // CELL) for side in it) for it in shapes)


def _scaled(width: int, height: int, size: float) -> list[int]:
    """Even a sliver of an image has one patch."""
    return [max(PATCH, round(side * PATCH / size)) for side in (width, height)]


def _scales(pixels: Bytes, sizes: Sequence[float]) -> Iterator[Bytes]:
    """The image at each size at which a patch measures PATCH pixels."""
    height, width = pixels.shape[:2]
    for size in sizes:
        scaled = resize(pixels, *_scaled(width, height, size))
        yield scaled
        if size > PATCH:
            pixels = scaled

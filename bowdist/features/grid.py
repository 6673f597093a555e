"""Describing an image at every patch of a grid, at one or several scales."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from bowdist.arrays import Bytes
from bowdist.features.cues import CUES
from bowdist.features.lattice import CELL, PATCH, patches_along
from bowdist.settings import Count, OneOrMore, Settings

SMALLEST_PATCH = 8

PatchSize = Annotated[Count, Field(ge=SMALLEST_PATCH)]


@dataclass(frozen=True)
class Patches:
    """`positions` is (patches, 3): the centre's x and y in 256ths of the image, and the scale."""

    positions: Bytes
    descriptors: dict[str, Bytes]


class Features(Settings):
    longest_side: Annotated[Count, Field(ge=PATCH, le=8192)] = 1024
    patch_sizes: Annotated[OneOrMore[PatchSize], Field(max_length=16)] = (PATCH,)
    step: Annotated[Count, Field(multiple_of=CELL)] = 8
    relative_to: Annotated[int, Field(strict=True, ge=0)] = 0

    def describe(self, rgb: Bytes, cues: Collection[str]) -> Patches:
        """Describe a (height, width, 3) image that is already within `longest_side`."""
        needs_color = any(CUES[name].needs_color for name in cues)
        stride = self.step // CELL
        positions = []
        parts: dict[str, list[Bytes]] = {name: [] for name in cues}
        for scale, pixels in enumerate(self._scales(rgb if needs_color else _gray(rgb))):
            gray = _gray(pixels) if needs_color else pixels
            positions.append(_positions(gray, stride, scale))
            for name in cues:
                cue = CUES[name]
                parts[name].append(cue.describe(pixels if cue.needs_color else gray, stride))
        return Patches(_stack(positions), {name: _stack(parts[name]) for name in cues})

    def _scales(self, pixels: Bytes) -> Iterator[Bytes]:
        """The image at each size at which a patch measures PATCH pixels, largest first."""
        height, width = pixels.shape[:2]
        sizes = sorted(self.patch_sizes)
        growth = 1.0
        if self.relative_to:
            growth = max(math.sqrt(height * width) / self.relative_to, SMALLEST_PATCH / sizes[0])
        for size in sizes:
            factor = PATCH / (size * growth)
            # Even a sliver of an image has one patch.
            target = max(PATCH, round(width * factor)), max(PATCH, round(height * factor))
            scaled = _resize(pixels, *target)
            yield scaled
            if factor < 1:
                pixels = scaled


def _resize(pixels: Bytes, width: int, height: int) -> Bytes:
    # Bilinear steps of a half at most skip no pixel, and are far quicker than area averaging.
    while pixels.shape[:2] != (height, width):
        size = max(width, (pixels.shape[1] + 1) // 2), max(height, (pixels.shape[0] + 1) // 2)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR), np.uint8)
        pixels.flags.writeable = False  # as decoded pixels are, or each kernel is compiled twice
    return pixels


def _gray(rgb: Bytes) -> Bytes:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)


def _positions(gray: Bytes, stride: int, scale: int) -> Bytes:
    height, width = gray.shape
    x, y = (
        (np.arange(patches_along(side, stride)) * stride * CELL + PATCH // 2) * 256 // side
        for side in (width, height)
    )
    positions = np.full((len(y), len(x), 3), scale, np.uint8)
    positions[..., 0], positions[..., 1] = x, y[:, None]
    return positions.reshape(-1, 3)


def _stack(parts: list[Bytes]) -> Bytes:
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

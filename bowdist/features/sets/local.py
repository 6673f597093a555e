"""The classical feature set: cues of patches on a dense grid, or at keypoints."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, FiniteFloat, StrictBool

from bowdist.arrays import Bytes, Floats, read_only
from bowdist.features.contrast import Contrast, enhance
from bowdist.features.cue import Cue
from bowdist.features.feature_set import Decoding, FeatureSet, NumberKind, Picture
from bowdist.features.grid import count_grid, describe_grid, scale_for
from bowdist.features.keypoints import MOST_KEYPOINTS, describe_keypoints
from bowdist.features.lattice import CELL, PATCH
from bowdist.features.patches import Patches, mark_octants
from bowdist.features.probes import keypoint_probe, opencv_probe
from bowdist.features.scaling import resize
from bowdist.features.segmentation import (
    EVERYTHING,
    Foreground,
    find_foreground,
    foreground_of_mask,
)
from bowdist.settings import Count, FilePath, OneOrMore, Positive

SMALLEST_PATCH = 8


def _check_rising(levels: tuple[float, float]) -> tuple[float, float]:
    if levels[0] >= levels[1]:
        raise ValueError("black must be below white")
    return levels


Span = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_check_rising)]
Length = Annotated[Count, Field(ge=PATCH, le=8192)]
PatchSize = Annotated[Count, Field(ge=SMALLEST_PATCH)]
Detector = Literal["grid", "hessian", "upright-hessian", "keypoints", "upright-keypoints"]


class Features(FeatureSet):
    """Where an image's patches are. docs/recipes.md explains each setting."""

    kind: Literal["patches"] = "patches"
    longest_side: Length = 1024
    levels: dict[NumberKind, Span] = {}  # noqa: RUF012 (pydantic copies it)
    bands: tuple[Count, Count, Count] | None = None
    decoder: Literal[1, 2] = 2
    resize: tuple[Length, Length] | None = None
    contrast: Contrast = "none"
    frame: StrictBool = False
    segment: StrictBool = False
    masks: FilePath | None = None
    detector: Detector = "grid"
    most_keypoints: Annotated[Count, Field(le=MOST_KEYPOINTS)] = MOST_KEYPOINTS
    detect_at: Length | None = None
    spread: StrictBool = False
    patch_sizes: Annotated[OneOrMore[PatchSize], Field(max_length=16)] = (PATCH,)
    step: Annotated[Count, Field(multiple_of=CELL)] = 8
    relative_to: Count | None = None
    smallest_patch: PatchSize = SMALLEST_PATCH
    share: Annotated[Positive, Field(le=1)] = 1.0
    color_names: FilePath | None = None

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.longest_side, self.levels, self.bands, self.decoder)

    @property
    def finds_foreground(self) -> bool:
        return self.segment or self.masks is not None

    @property
    def has_frames(self) -> bool:
        return self.detector != "grid"

    @property
    def scales(self) -> tuple[float, ...]:
        return tuple(size / min(self.patch_sizes) for size in sorted(self.patch_sizes))

    def dependencies(self) -> object:
        return opencv_probe(), self.has_frames and keypoint_probe()

    def describe(self, pictures: Sequence[Picture], cues: Mapping[str, Cue]) -> list[Patches]:
        return [self._describe(it.rgb, it.mask, cues) for it in pictures]

    def count_patches(self, width: int, height: int) -> int:
        """Estimate the number of patches of an image. Keypoints count as many as the grid's."""
        size = self.resize or (width, height)
        count = count_grid(*size, self._sizes(*size), self.step)
        return math.ceil(
            self.share * (min(count, self.most_keypoints) if self.has_frames else count)
        )

    def patch_shares(self, width: int, height: int) -> Floats:
        """Return the (scales, 2) sides of the grid's patches, as shares of the image's."""
        size = self.resize or (width, height)
        shares: Floats = np.c_[self._sizes(*size)] / size
        return shares

    def _describe(self, rgb: Bytes, mask: Bytes | None, cues: Mapping[str, Cue]) -> Patches:
        if self.resize:
            rgb = resize(rgb, *self.resize)
        rgb = enhance(rgb, self.contrast)
        described = _framed(rgb) if self.frame else rgb
        if self.detector == "grid":
            scales = list(scale_for(described, self._sizes(*rgb.shape[:2])))
            foreground = self._foreground(mask, rgb, *([] if self.frame else scales))
            patches = describe_grid(scales, cues, self.step, foreground)
        else:
            settings = self.detector, self.most_keypoints, self.detect_at, self.spread
            patches = describe_keypoints(described, cues, self._foreground(mask, rgb), *settings)
        mark_octants(patches.positions)
        if self.share == 1:
            return patches
        # Seeded by the pixels, so that an image always gives the same patches.
        random = np.random.default_rng(int(rgb.sum()))
        count = math.ceil(self.share * len(patches))
        return patches[np.sort(random.choice(len(patches), count, replace=False))]

    def _foreground(self, mask: Bytes | None, *versions: Bytes) -> Foreground:
        if not self.finds_foreground:
            return EVERYTHING
        return find_foreground(*versions) if mask is None else foreground_of_mask(mask)

    def _sizes(self, width: int, height: int) -> list[float]:
        sizes, growth = sorted(self.patch_sizes), 1.0
        if self.relative_to:
            growth = max(
                math.sqrt(width * height) / self.relative_to, self.smallest_patch / sizes[0]
            )
        return [size * growth for size in sizes]


def _framed(rgb: Bytes) -> Bytes:
    """Blacken the outermost pixels, so that the edge's patches have words of their own."""
    framed = rgb.copy()
    framed[0] = framed[-1] = framed[:, 0] = framed[:, -1] = 0
    return read_only(framed)

"""From an image to its patches, as a recipe says."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, StrictBool

from bowdist.arrays import Bytes, Floats, read_only
from bowdist.features.contrast import Contrast, enhance
from bowdist.features.cue import Cue
from bowdist.features.cues import CUES
from bowdist.features.cues.color_names import color_name_table
from bowdist.features.grid import count_grid, describe_grid, scale_for
from bowdist.features.keypoints import describe_keypoints
from bowdist.features.lattice import CELL, PATCH
from bowdist.features.patches import Patches, mark_octants
from bowdist.features.scaling import resize
from bowdist.features.segmentation import (
    EVERYTHING,
    Foreground,
    find_foreground,
    foreground_of_mask,
)
from bowdist.settings import Count, FilePath, OneOrMore, Positive, Settings

SMALLEST_PATCH = 8

Length = Annotated[Count, Field(ge=PATCH, le=8192)]
PatchSize = Annotated[Count, Field(ge=SMALLEST_PATCH)]


class Features(Settings):
    longest_side: Length = 1024
    resize: tuple[Length, Length] | None = None
    contrast: Contrast = "none"
    frame: StrictBool = False
    segment: StrictBool = False
    masks: FilePath | None = None
    detector: Literal["grid", "keypoints", "upright-keypoints"] = "grid"
    patch_sizes: Annotated[OneOrMore[PatchSize], Field(max_length=16)] = (PATCH,)
    step: Annotated[Count, Field(multiple_of=CELL)] = 8
    relative_to: Count | None = None
    share: Annotated[Positive, Field(le=1)] = 1.0
    color_names: FilePath | None = None

    @property
    def finds_foreground(self) -> bool:
        return self.segment or self.masks is not None


@dataclass(frozen=True)
class Extractor:
    """`color_names` is the table in the file that the settings name, if they name one."""

    settings: Features
    cues: tuple[str, ...]
    color_names: Bytes | None = None

    @property
    def inputs(self) -> list[object]:
        """All that any one cue's descriptors depend on, besides the image and its mask."""
        settings = self.settings.model_dump(exclude={"segment", "masks", "color_names"})
        return [settings, self.settings.finds_foreground, self.color_names]

    def describe(self, rgb: Bytes, mask: Bytes | None = None) -> Patches:
        """Describe a (height, width, 3) image that is already within `longest_side`."""
        settings = self.settings
        if settings.resize:
            rgb = resize(rgb, *settings.resize)
        rgb = enhance(rgb, settings.contrast)
        described = _framed(rgb) if settings.frame else rgb
        if settings.detector == "grid":
            scales = list(scale_for(described, self._sizes(*rgb.shape[:2])))
            foreground = self._foreground(mask, rgb, *([] if settings.frame else scales))
            patches = describe_grid(scales, self._cues, settings.step, foreground)
        else:
            upright = settings.detector == "upright-keypoints"
            foreground = self._foreground(mask, rgb)
            patches = describe_keypoints(described, self._cues, upright, foreground)
        mark_octants(patches.positions)
        if settings.share == 1:
            return patches
        # Seeded by the pixels, so that an image always gives the same patches.
        random = np.random.default_rng(int(rgb.sum()))
        count = math.ceil(settings.share * len(patches))
        return patches[np.sort(random.choice(len(patches), count, replace=False))]

    def count_patches(self, width: int, height: int) -> int:
        """About how many an image has. Keypoints are taken to be as many as the grid's."""
        size = self.settings.resize or (width, height)
        count = count_grid(*size, self._sizes(*size), self.settings.step)
        return math.ceil(self.settings.share * count)

    def patch_shares(self, width: int, height: int) -> Floats:
        """(scales, 2): the sides of the grid's patches, as shares of the image's."""
        size = self.settings.resize or (width, height)
        shares: Floats = np.c_[self._sizes(*size)] / size
        return shares

    def _foreground(self, mask: Bytes | None, *versions: Bytes) -> Foreground:
        if not self.settings.finds_foreground:
            return EVERYTHING
        return find_foreground(*versions) if mask is None else foreground_of_mask(mask)

    def _sizes(self, width: int, height: int) -> list[float]:
        sizes, growth = sorted(self.settings.patch_sizes), 1.0
        if self.settings.relative_to:
            side = math.sqrt(width * height)
            growth = max(side / self.settings.relative_to, SMALLEST_PATCH / sizes[0])
        return [size * growth for size in sizes]

    @cached_property
    def _cues(self) -> dict[str, Cue]:
        cues = dict(CUES)
        if self.color_names is not None:
            describe = color_name_table(self.color_names).describe
            cues["color-names"] = replace(cues["color-names"], describe=describe)
        return {name: cues[name] for name in self.cues}


def _framed(rgb: Bytes) -> Bytes:
    """With its outermost pixels black, so that the edge's patches have words of their own."""
    framed = rgb.copy()
    framed[0] = framed[-1] = framed[:, 0] = framed[:, -1] = 0
    return read_only(framed)

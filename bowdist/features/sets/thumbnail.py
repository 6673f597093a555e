"""The tiny image of Torralba, Fergus and Freeman (2008): a few pixels as one vector."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from bowdist.features.cue import Cue
from bowdist.features.feature_set import FeatureSet, Picture
from bowdist.features.patches import COLUMNS, Patches
from bowdist.features.probes import opencv_probe
from bowdist.features.scaling import resize
from bowdist.settings import Count


class Thumbnail(FeatureSet):
    """The image stretched to a square of `side` pixels, as RGB values from 0 to 1."""

    kind: Literal["thumbnail"] = "thumbnail"
    side: Annotated[Count, Field(le=64)] = 8

    dtype: ClassVar[str] = "float32"

    def describe(self, pictures: Sequence[Picture], cues: Mapping[str, Cue]) -> list[Patches]:
        pixels = (resize(it.rgb, self.side, self.side).reshape(1, -1) for it in pictures)
        nowhere = np.empty((0, COLUMNS), np.uint8)
        return [Patches(nowhere, {}, vector=it / np.float32(255)) for it in pixels]

    @property
    def vector_width(self) -> int:
        return 3 * self.side**2

    def dependencies(self) -> object:
        return opencv_probe()

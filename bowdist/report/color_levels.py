"""Pictures of what Color Level keeps of each class."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.encoding.pooling import FactoredPooling, HistogramPooling
from bowdist.features.patches import SCALE, Patches, X, Y
from bowdist.features.scaling import resize
from bowdist.model.model import Model
from bowdist.registry import stored
from bowdist.report.pictures import blend, data_url, spread, strip

_SIDE = 88
_SWATCHES = 14
_FADED, _FADING = (236, 236, 236), 0.92


@dataclass(frozen=True)
class Levels:
    """What one image shows.

    Attributes:
        colors: (color words, 4), the summed RGB of each word's patches and their number.
        picture: The image, and what its class keeps of it at each level.
    """

    label: str
    colors: Floats
    picture: str

    @classmethod
    def of(
        cls, model: Model, label: str, patches: Mapping[str, Patches], rgb: Bytes
    ) -> Self | None:
        if not isinstance(encoding := model.encoder.encoding, ColorLevel):
            return None
        own = patches[(codebook := model.codebooks[encoding.colors]).spec.features]
        words, depths = codebook.words(own)[:, 0], _depths(model, encoding, label)
        small = resize(rgb, _SIDE, _SIDE)
        x, y = own.positions.T[[X, Y]].astype(int) * _SIDE // 256
        colors = [np.bincount(words, it, len(depths)) for it in (*small[y, x].T, None)]
        finest = own.positions[:, SCALE] == 0
        depth = spread(own.positions[finest], depths[words[finest]], small)
        kept = (
            blend(small, _FADED, _FADING * (it + 1 - depth).clip(0, 1))
            for it in range(encoding.levels)
        )
        return cls(label, np.column_stack(colors), data_url(strip([small, *kept])))


@stored("class colors")
@dataclass(frozen=True)
class ClassColors:
    label: str
    levels: str | None  # a picture
    swatches: list[list[str]]  # for each level, some of its colors in CSS


def class_colors(model: Model, specimens: Sequence[Levels]) -> list[ClassColors]:
    encoding = model.encoder.encoding
    if not specimens or not isinstance(encoding, ColorLevel):
        return []
    sums = np.sum([it.colors for it in specimens], axis=0)
    means = sums[:, :3] / np.maximum(sums[:, 3:], 1)
    commonest = np.argsort(-sums[:, 3], kind="stable")[: np.count_nonzero(sums[:, 3])]
    pictures, classes = {it.label: it.picture for it in specimens}, []
    for label in sorted(pictures) if model.encoder.families else model.classes:
        depths = _depths(model, encoding, label)[commonest]
        kept = (commonest[depths > level][:_SWATCHES] for level in range(encoding.levels))
        classes.append(ClassColors(label, pictures.get(label), [_css(means[it]) for it in kept]))
    return classes


def _depths(model: Model, encoding: ColorLevel, label: str) -> Integers:
    pooling = model.encoder.poolings[0]
    assert isinstance(pooling, HistogramPooling | FactoredPooling)
    families = model.encoder.families or range(len(model.classes))
    return encoding.depths_in(pooling.membership, families[model.classes.index(label)])


def _css(colors: Floats) -> list[str]:
    by_hue = sorted(colors.astype(int).tolist(), key=lambda it: colorsys.rgb_to_hsv(*it))
    return [f"#{bytes(it).hex()}" for it in by_hue]

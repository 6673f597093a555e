"""Color Level, of Zhu, Wu, Xie and Ma (2017).

Each class has discriminative color words, which split any image's patches in two; the next level
splits the discriminative part again. A class's parts are the whole image and then, level by level,
the patches kept and those dropped: 2 L + 1 parts, and k (2 L + 1) for k classes.

The paper's rule for how many colors to keep is reconstructed. Here colors are ranked by
p(color | class) / p(color | other classes), and the number kept is the one that tells most, in
mutual information, about whether a patch that reached this level is of the class.
"""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from bowdist.arrays import Floats, Integers
from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.base import Encoding
from bowdist.information import mutual_information
from bowdist.settings import Count

_SMOOTHING = 1e-3  # of a uniform share, so that a color which no class has ranks in the middle


class ColorLevel(Encoding):
    kind: Literal["color-level"] = "color-level"
    colors: str = "color"
    levels: Annotated[Count, Field(le=8)] = 3

    uses_labels: ClassVar[bool] = True

    @property
    def context_codebooks(self) -> tuple[str, ...]:
        return (self.colors,)

    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        return words[self.colors], classes * (2 * self.levels + 1)

    def contexts(self, bag: Bag) -> Integers:
        return bag.words[self.colors]

    def membership(self, class_mass: Floats) -> Floats:
        depths = color_depths(class_mass, self.levels).T
        parts = [depths >= 0]
        for level in range(1, self.levels + 1):
            parts += [depths >= level, depths == level - 1]
        return np.stack(parts, axis=2).reshape(len(depths), -1).astype(np.float32)


def color_depths(class_mass: Floats, levels: int) -> Integers:
    """For each (class, color), the number of levels at which the color is discriminative."""
    classes, colors = class_mass.shape
    shares = class_mass / class_mass.sum(axis=1, keepdims=True)
    everyone = shares.sum(axis=0)
    depths = np.zeros((classes, colors), np.uint8)
    for depth, own in zip(depths, shares, strict=True):
        others = np.maximum(everyone - own, 0)
        floor = _SMOOTHING / colors
        kept = np.argsort(-(own + floor) / (others / (classes - 1) + floor), kind="stable")
        for _ in range(levels):
            kept = kept[: _most_telling_count(own[kept], others[kept])]
            depth[kept] += 1
    return depths


def _most_telling_count(own: Floats, others: Floats) -> int:
    inside = np.cumsum(np.column_stack([own, others]), axis=0)
    tables = np.stack([inside, inside[-1] - inside], axis=1)
    return int(mutual_information(tables).argmax()) + 1

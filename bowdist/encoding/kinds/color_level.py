"""Color Level, of Zhu, Wu, Xie and Ma (2017).

Each class has discriminative color words, which split any image's patches in two; the next level
splits the discriminative part again. A class's parts are the whole image and then, level by level,
the patches kept and those dropped: 2 L + 1 parts, and k (2 L + 1) for k classes.

The available text of the paper lacks its rule for which colors to keep. Both objectives here are
reconstructions, and look only at the colors that have reached the level:

- `intersection` ranks colors by p(c, v) log(p(c, v) / (p(c) p(v))), and keeps as many as make the
  class's images most alike, in histogram intersection, against their likeness to other images.
- `information` ranks them by p(v | c) / p(v | not c), and keeps as many as tell most, in mutual
  information, about whether a patch is of the class.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bowdist.arrays import Array, Floats, Integers
from bowdist.encoding.base import ColorEncoding, Evidence
from bowdist.information import mutual_information
from bowdist.settings import Count

_SMOOTHING = 1e-3  # of a uniform share, so that a color which no class has ranks in the middle
_TINY = 1e-30


class ColorLevel(ColorEncoding):
    """Histograms of the patches that each class's discriminative colors keep and drop.

    More classes than `most_families` are first joined into so many families, which then stand for
    them. That bounds the vector and DITC's table, which otherwise grows with their square.
    """

    kind: Literal["color-level"] = "color-level"
    levels: Annotated[Count, Field(le=8)] = 3
    objective: Literal["information", "intersection"] = "information"
    most_families: Annotated[Count, Field(ge=2)] | None = None

    def families(self, classes: int) -> int:
        return min(classes, self.most_families or classes)

    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        return words[self.colors], self.families(classes) * (2 * self.levels + 1)

    def membership(self, evidence: Evidence | None) -> Floats:
        assert evidence is not None
        depths = self.depths(evidence).T
        parts = [depths >= 0]
        for level in range(1, self.levels + 1):
            parts += [depths >= level, depths == level - 1]
        return np.stack(parts, axis=2).reshape(len(depths), -1).astype(np.float32)

    def depths_in(self, membership: Floats, label: int) -> Integers:
        """Recover one class's `depths` from the membership matrix that they gave."""
        parts = membership.reshape(len(membership), -1, 2 * self.levels + 1)[:, label]
        depths: Integers = parts[:, 1::2].sum(axis=1).astype(int)
        return depths

    def depths(self, evidence: Evidence) -> Integers:
        """Count, for each (class, color), the levels at which the color is discriminative."""
        shares = evidence.class_shares
        depths = np.zeros(shares.shape, np.uint8)
        for label, depth in enumerate(depths):
            kept = np.arange(len(depth))
            for _ in range(self.levels):
                if self.objective == "information":
                    kept = kept[_most_telling(shares[:, kept], label, _SMOOTHING / len(depth))]
                else:
                    kept = kept[_most_uniting(evidence.mass[:, kept], evidence.labels == label)]
                depth[kept] += 1
        return depths


def _most_telling(shares: Floats, label: int, floor: float) -> Integers:
    own = shares[label]
    others = np.maximum(shares.sum(axis=0) - own, 0)
    ranked = np.argsort(-(own + floor) / (others / (len(shares) - 1) + floor), kind="stable")
    inside = np.cumsum(np.column_stack([own, others])[ranked], axis=0)
    tables = np.stack([inside, inside[-1] - inside], axis=1)
    return ranked[: mutual_information(tables).argmax() + 1]


def _most_uniting(mass: Floats, is_own: Array) -> Integers:
    histograms = mass / np.maximum(mass.sum(axis=1, keepdims=True), _TINY)
    own, others = histograms[is_own], histograms[~is_own]
    ratios = own.mean(axis=0) / np.maximum(histograms.mean(axis=0), _TINY)
    ranked = np.argsort(-own.sum(axis=0) * np.log(np.maximum(ratios, _TINY)), kind="stable")
    within = _sum_of_minima(own)
    between = _sum_of_minima(histograms) - within - _sum_of_minima(others)
    pairs = max(1, len(own) * (len(own) - 1) // 2)
    gains = within / pairs - between / (len(own) * len(others))
    return ranked[: np.cumsum(gains[ranked]).argmax() + 1]


def _sum_of_minima(rows: Floats) -> Floats:
    """Sum the minima of all pairs of rows, by column: a value is least beside each larger one."""
    sums: Floats = np.einsum("i,ij->j", np.arange(len(rows))[::-1], np.sort(rows, axis=0))
    return sums

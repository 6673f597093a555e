"""The spatial pyramid of Lazebnik, Schmid and Ponce (2006).

Level l cuts the image into 2^l by 2^l cells. The finest level has half of the weight, each coarser
one half as much again, and the whole image as much as level 1.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Bag
from bowdist.encoding.base import Encoding, Evidence
from bowdist.features.patches import X, Y
from bowdist.settings import Count


class Pyramid(Encoding):
    """A histogram for each cell of grids from 1 by 1 to 2^levels by 2^levels."""

    kind: Literal["pyramid"] = "pyramid"
    levels: Annotated[Count, Field(le=4)] = 2

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(4**level for level in range(self.levels + 1))

    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        return 4**self.levels, sum(self.layers)

    def contexts(self, bag: Bag) -> Integers:
        x, y = bag.positions.T[[X, Y]].astype(np.uint16) >> (8 - self.levels)
        cells: Integers = y << self.levels | x
        return cells

    def membership(self, evidence: Evidence | None) -> Floats:
        y, x = np.divmod(np.arange(4**self.levels), 2**self.levels)
        columns = []
        for level in range(self.levels + 1):
            coarsening = self.levels - level
            cells = (y >> coarsening << level) + (x >> coarsening)
            weight = 0.5 ** (self.levels + 1 - max(level, 1))
            columns.append(weight * np.eye(4**level)[cells])
        return np.hstack(columns)

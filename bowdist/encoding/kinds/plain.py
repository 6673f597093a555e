"""The bag of words: one histogram of the whole image."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Bag
from bowdist.encoding.base import Encoding, Evidence


class Plain(Encoding):
    """One histogram of the whole image."""

    kind: Literal["plain"] = "plain"

    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        return 1, 1

    def contexts(self, bag: Bag) -> Integers:
        return np.zeros(len(bag.positions), np.uint16)

    def membership(self, evidence: Evidence | None) -> Floats:
        return np.ones((1, 1))

"""Color attention, of Khan, van de Weijer and Vanrell (2009), as recalled.

An image has a histogram for each class, in which a patch counts p(class | its color word) ** gamma.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from bowdist.arrays import Floats
from bowdist.encoding.base import ColorEncoding, Evidence
from bowdist.settings import Positive

_SMOOTHING = 1e-3  # of a uniform share, so that a color which no class has favours none


class ColorAttention(ColorEncoding):
    """A histogram for each class, with patches weighted by what their color says of it."""

    kind: Literal["color-attention"] = "color-attention"
    gamma: Annotated[Positive, Field(le=8)] = 1.0

    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        return words[self.colors], classes

    def membership(self, evidence: Evidence | None) -> Floats:
        assert evidence is not None
        shares = evidence.class_shares.T
        shares += _SMOOTHING / len(shares)
        attention: Floats = (shares / shares.sum(axis=1, keepdims=True)) ** self.gamma
        return attention

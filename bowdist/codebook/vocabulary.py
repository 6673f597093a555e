"""A recipe's codebooks, and an image as the words that they give its patches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.nearest import MOST_WORDS, Codebook
from bowdist.features.cues import CUES, join_cues
from bowdist.settings import Count, Positive, Settings

_LARGEST_SAMPLE = 8_000_000  # whose sums of bytes fit int32


def _known_cues(cues: dict[str, float]) -> dict[str, float]:
    if unknown := cues.keys() - CUES.keys():
        raise ValueError(f"unknown cue {min(unknown)!r}; choose from {', '.join(CUES)}")
    return cues


class Vocabulary(Settings):
    """What one codebook is made from."""

    cues: Annotated[dict[str, Positive], Field(min_length=1), AfterValidator(_known_cues)]
    words: Annotated[Count, Field(ge=2, le=MOST_WORDS)] = 1000
    samples_per_word: Annotated[Count, Field(ge=10)] = 250

    @property
    def width(self) -> int:
        return sum(CUES[name].width for name in self.cues)

    @property
    def sample_size(self) -> int:
        return min(self.words * self.samples_per_word, _LARGEST_SAMPLE)

    def join(self, descriptors: Mapping[str, Bytes]) -> Bytes:
        return join_cues(descriptors, self.cues)

    def quantise(self, descriptors: Mapping[str, Bytes], codebook: Codebook) -> Integers:
        return codebook.nearest(self.join(descriptors))[0]


@dataclass(frozen=True)
class Bag:
    """An image's patches: their positions, and their words in each codebook."""

    positions: Bytes
    words: dict[str, Integers]

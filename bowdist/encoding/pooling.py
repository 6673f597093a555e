"""Pooling an image's patches in one codebook into its rows of blocks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.blocks import Block, Factored
from bowdist.registry import stored
from bowdist.simd.jit import kernel

WIDEST_BUILT = 50_000

_COPIES = 4  # Neighbouring bins often have one target, and would each wait for the last.


class Votes(NamedTuple):
    """An image's words in one codebook, each with its patch's context and weight."""

    words: Integers
    contexts: Integers
    weights: Floats


class WordPooling(ABC):
    """A pooling that takes words."""

    version: ClassVar[int] = 1

    @abstractmethod
    def __call__(self, votes: Votes) -> Block:
        """Return the image's row of one block, before `encoding.power` is applied."""


class DescriptorPooling(ABC):
    """A pooling that takes the descriptors themselves."""

    version: ClassVar[int] = 1

    @abstractmethod
    def __call__(self, descriptors: Bytes, contexts: Integers, weights: Floats) -> list[Block]:
        """Return the image's finished row of each block."""


type Pooling = WordPooling | DescriptorPooling


@stored("histogram pooling", "membership targets width")
@dataclass(frozen=True)
class HistogramPooling(WordPooling):
    """Adds votes straight into the block, compressed or not.

    Attributes:
        membership: (contexts, parts) float32.
        targets: (words, parts) uint16, the value of the block that each bin adds to. A bin whose
            target is `width` is dropped.
    """

    membership: Floats
    targets: Integers
    width: int

    def __call__(self, votes: Votes) -> Block:
        rows = np.zeros((_COPIES, self.width + 1), np.float32)
        _pool(*votes, self.membership, self.targets, rows)
        row: Floats = rows[:, :-1].sum(axis=0, keepdims=True)
        return row


@stored("factored pooling", "membership words")
@dataclass(frozen=True)
class FactoredPooling(WordPooling):
    """Keeps votes as counts by word and context, for a block that is too wide to build."""

    membership: Floats
    words: int

    def __call__(self, votes: Votes) -> Block:
        words, contexts, weights = votes
        cells, places = np.unique(words.astype(np.uint32) << 16 | contexts, return_inverse=True)
        counts = np.bincount(places, weights).astype(np.float32)
        return Factored(cells[None], counts[None], self.membership, self.words)


def uncompressed(membership: Floats, words: int) -> WordPooling:
    """Make the pooling whose block has each word's parts in turn."""
    membership = np.ascontiguousarray(membership, np.float32)
    width = words * membership.shape[1]
    if width > WIDEST_BUILT:
        return FactoredPooling(membership, words)
    return HistogramPooling(membership, np.arange(width, dtype=np.uint16).reshape(words, -1), width)


@kernel
def _pool(
    words: Integers,
    contexts: Integers,
    weights: Floats,
    membership: Floats,
    targets: Integers,
    copies: Floats,
) -> None:
    """Sum one word's bins at a time, so that no more than these ever exist."""
    latest = np.full(len(targets), -1, np.int32)
    earlier = np.empty(len(words), np.int32)
    for patch, word in enumerate(words):
        earlier[patch], latest[word] = latest[word], patch

    bins = np.zeros(targets.shape[1], np.float32)
    for word in range(len(latest)):
        patch = latest[word]
        if patch < 0:
            continue
        while patch >= 0:
            context, weight = contexts[patch], weights[patch]
            for part in range(len(bins)):
                bins[part] += weight * membership[context, part]
            patch = earlier[patch]
        for part in range(len(bins)):
            copies[np.uintp(part % _COPIES), targets[word, part]] += bins[part]
        bins[:] = 0

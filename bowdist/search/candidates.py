"""Pairs of images that may be copies, from an inverted file, in time that is about linear.

A word's signatures are sorted, and each is compared with only its next few. So a pair is a number:
the lesser image's above the greater's, and in the lowest bit whether one is mirrored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Integers, places_among_equals
from bowdist.corpus.lookup import find
from bowdist.search.hamming import BITS
from bowdist.search.segments import Segment
from bowdist.storage.folder import Folder

MOST_WORDS = 2**12

_NEIGHBOURS = 8
_FARTHEST = 14  # bits
_FEWEST_VOTES = 3
_MOST_PARTNERS = 8


class Tally(NamedTuple):
    """Pairs, in order, and how many near signatures each has.

    In `weights`, signatures that many images have count less, such as those of a common caption.
    """

    pairs: Integers
    votes: Integers
    weights: Integers

    @classmethod
    def of(cls, words: Integers, sides: Sequence[Sequence[Folder]], contents: Integers) -> Tally:
        """Compare within some words' lists, in the segments of images and of their mirror images.

        Images are numbered by their places in `contents`.
        """
        keys, signatures, owners = [], [], []
        for is_mirrored, folders in enumerate(sides):
            for segment in map(Segment, folders):
                postings = np.concatenate(lists := segment.lists(words))
                signatures.append(postings["signature"] << np.uint64(64 - BITS))
                own_words = words.astype(np.uint64).repeat(list(map(len, lists)))
                keys.append(own_words * (2**64 // MOST_WORDS) | signatures[-1] // MOST_WORDS)
                owners.append(
                    2 * find(segment.contents.images, contents)[postings["image"]] + is_mirrored
                )
        key, signature, owner = map(np.concatenate, (keys, signatures, owners))
        order = np.lexsort((owner, key))
        word, signature, owner = key[order] // (2**64 // MOST_WORDS), signature[order], owner[order]
        ends = []
        for step in range(1, _NEIGHBOURS + 1):
            is_near = np.bitwise_count(signature[step:] ^ signature[:-step]) <= _FARTHEST
            is_near &= (word[step:] == word[:-step]) & (owner[step:] // 2 != owner[:-step] // 2)
            ends.append(np.flatnonzero(is_near) + np.c_[[0, step]])
        first, second = both = np.hstack(ends)
        rivals = np.bincount(both.ravel())
        weights = (2 * _NEIGHBOURS) ** 2 // (rivals[first] * rivals[second])
        low, high = np.sort(owner[both], axis=0)
        pairs, is_of_use = low // 2 << 32 | high // 2 << 1 | (low | high) & 1, low & high & 1 == 0
        return cls.add([cls(pairs[is_of_use], np.ones(is_of_use.sum(), int), weights[is_of_use])])

    @classmethod
    def add(cls, parts: Sequence[Tally]) -> Tally:
        pairs, *counts = map(np.concatenate, zip(*parts, strict=True))
        pairs, places = np.unique(pairs, return_inverse=True)
        return cls(pairs, *(np.bincount(places, it).astype(np.int32) for it in counts))

    def likeliest(self) -> Integers:
        """Return (pairs, 3): two images and whether mirrored, for each image's best few."""
        pairs, _, weights = (it[self.votes >= _FEWEST_VOTES] for it in self)
        table = np.column_stack([pairs >> 32, (pairs & 2**32 - 1) >> 1, pairs & 1])
        images = table[:, :2].ravel()
        order = np.lexsort((-weights.repeat(2), images))
        ranks = places_among_equals(images[order])
        return table[np.unique(order[ranks < _MOST_PARTNERS] // 2)]

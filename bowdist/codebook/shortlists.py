"""Learning which words are worth comparing with the descriptors near each of a few guides.

The guides are a small codebook of the words themselves. A sample shows how often each guide and
each word are nearest to the same descriptor, and the commonest such pairs are listed.
"""

import math

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.kmeans import Centres, fit_centres
from bowdist.codebook.nearest import Shortlists

_TILE = 16  # words that any CPU compares at once


def choose_guides(centres: Bytes, seed: int) -> Bytes:
    """Cluster the words into about twice the square root of their number."""
    count = _TILE * round(2 * math.sqrt(len(centres)) / _TILE)
    return fit_centres(centres, count, np.random.default_rng(seed)).centres


def count_meetings(rule: Centres, guides: Bytes, descriptors: Bytes) -> Integers:
    """Count, as (guides, words), the descriptors to which both are nearest."""
    guide, word = (it.words(descriptors)[:, 0].astype(np.intp) for it in (Centres(guides), rule))
    words = len(rule.centres)
    counts = np.bincount(guide * words + word, minlength=len(guides) * words)
    return counts.astype(np.int32).reshape(-1, words)


def list_words(centres: Bytes, guides: Bytes, meetings: Integers, recall: float) -> Shortlists:
    """Make the cheapest lists on which the share `recall` of the sample finds its nearest word."""
    # Each word counts as a descriptor too, so that none is left off every list.
    meetings = meetings + count_meetings(Centres(centres), guides, centres)
    # A word on a list costs work for each of the guide's descriptors.
    worth = meetings / np.maximum(meetings.sum(axis=1, keepdims=True), 1)
    ranked = np.argsort(-worth[meetings > 0], kind="stable")
    enough = np.searchsorted(meetings[meetings > 0][ranked].cumsum(), recall * meetings.sum())
    lengths = (worth >= worth[meetings > 0][ranked[enough]]).sum(axis=1, keepdims=True)
    places = np.argsort(np.argsort(-meetings, axis=1, kind="stable"), axis=1)
    listed = places < _TILE * np.maximum(1, -(-lengths // _TILE))
    listed[meetings.argmax(axis=0), np.arange(len(centres))] = True
    return Shortlists(guides, listed)

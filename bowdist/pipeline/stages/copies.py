"""Stages: each image's fingerprint, and from those the groups of copies and near copies."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.corpus.groups import components
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import Picture
from bowdist.pipeline.disk import check_room
from bowdist.pipeline.solvers.pairs import compare_pairs
from bowdist.pipeline.stages.embedder import is_outgrown, learn_hamming
from bowdist.pipeline.stages.segments import update_segments
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.step import Step
from bowdist.search.candidates import MOST_WORDS, Tally
from bowdist.search.copies import Fingerprint
from bowdist.search.hamming import KEYPOINT, HammingEmbedder, as_rows
from bowdist.search.inverted_file import SEGMENTS
from bowdist.search.places import Places
from bowdist.store.keys import key_of
from bowdist.store.shards import Rows, Store

_VERSION = 1  # of fingerprints
_KEYPOINTS, _SIDE = 250, 320
_RAGGED = {"keypoints": "keypoint", "mirrored": "mirrored_keypoint", "thumbnail": "byte"}
_FINGERPRINT_BYTES = 30_000
_IMAGES_PER_TALLY = 4096  # A task's share of the words has about as many postings as these have.


def learn_fingerprinter(space: Workspace, images: ImageTable) -> HammingEmbedder:
    """A cache keeps its own while the corpus changes, so that its fingerprints stay of use."""
    key = key_of(_VERSION, _KEYPOINTS, _SIDE, MOST_WORDS)
    hamming: HammingEmbedder | None = space.cache.load("codebooks", key)
    if hamming is None or is_outgrown(hamming, MOST_WORDS, images):
        hamming = learn_hamming(space, images.usable, _KEYPOINTS, _SIDE, MOST_WORDS)
        space.cache.save("codebooks", key, hamming)
    return hamming


def take_fingerprints(
    space: Workspace, images: ImageTable, hamming: HammingEmbedder
) -> tuple[ImageTable, Store]:
    arrays = dict.fromkeys(Fingerprint._fields, _VERSION)
    store = space.cache.store("keypoints", [decoder_key(), hamming], arrays, _RAGGED)
    step = Step(partial(_take, store, hamming), [store], hamming.features.decoding)
    check = partial(check_room, space.cache.folder, _FINGERPRINT_BYTES)
    return map_partitions(space, step, images, check=check), store


def group_copies(
    space: Workspace, images: ImageTable, store: Store, words: int
) -> tuple[Integers, Floats]:
    """Return each image's group, and its likeness to the nearest other in it, or 0 if alone."""
    contents, firsts, numbers, counts = np.unique(images.column("content"), True, True, True)
    places = [Places.of(images, store, it)[firsts] for it in Fingerprint._fields]
    pairs = _find_candidates(space, contents, places[:2], words)
    scores = compare_pairs(space, pairs, places, _compare)
    pairs, scores = pairs[scores > 0, :2], scores[scores > 0]
    groups, best = components(len(contents), pairs), (counts > 1).astype(float)
    np.maximum.at(best, pairs, scores[:, None])
    return groups[numbers], best[numbers]


def _take(
    store: Store, hamming: HammingEmbedder, pictures: Iterator[Picture]
) -> Iterator[dict[Store, Rows]]:
    for straight, mirrored, thumbnail in map(partial(Fingerprint.of, hamming), pictures):
        rows = as_rows(straight), as_rows(mirrored), thumbnail[:, None]
        yield {store: dict(zip(Fingerprint._fields, rows, strict=True))}


def _find_candidates(
    space: Workspace, contents: Integers, sides: Sequence[Places], words: int
) -> Integers:
    cluster, folder = space.cluster, space.cache.folder / SEGMENTS
    segments = [
        [folder / it for it in update_segments(space, (), contents, side, words)] for side in sides
    ]
    shares = np.array_split(np.arange(words), min(words, -(-len(contents) // _IMAGES_PER_TALLY)))
    tallies = cluster.submit_each(Tally.of, shares, segments, cluster.share(contents))
    pairs: Integers = cluster.gather(
        cluster.submit(Tally.likeliest, cluster.reduce(Tally.add, tallies))
    )
    folder.remove_all(folder.sizes())  # They take far less time to write than fingerprints do.
    return pairs


def _compare(pairs: Integers, *parts: Sequence[Bytes]) -> list[float]:
    own = [
        Fingerprint(straight.view(KEYPOINT), mirrored.view(KEYPOINT), thumbnail)
        for straight, mirrored, thumbnail in zip(*parts, strict=True)
    ]
    return [own[a].likeness(own[b], is_mirrored) for a, b, is_mirrored in pairs]

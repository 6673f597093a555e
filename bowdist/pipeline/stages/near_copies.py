"""Stage: which images of a training corpus are near copies, from their stored thumbnails.

Each image is checked against the few whose signatures are nearest. Those that find a copy then look
beyond it, round by round, so that a long burst or a video ends as one group.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bowdist.arrays import Array, Bytes, Integers, places_among_equals
from bowdist.corpus.groups import NO_LINKS, components
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import SIGNATURES, THUMBNAIL, Run, deal
from bowdist.pipeline.solvers.pairs import compare_pairs
from bowdist.search import thumbnails
from bowdist.search.alignment import are_near_copies
from bowdist.search.neighbours import Cells
from bowdist.search.places import Places
from bowdist.store.keys import key_of
from bowdist.store.shards import Store

_VERSION = 1  # of how candidates are found and judged
# An image's most partners by each signature, round by round. The first spares the second much work.
_ROUNDS = [(1, 0), *[(3, 2)] * 9]
_TRIES = 2  # in one round, for a pair of groups
_IMAGES_PER_TASK = 20_000


def find_near_copies(
    run: Run, images: ImageTable, known: Integers = NO_LINKS, seeks: Array | None = None
) -> Integers:
    """Return (pairs, 2) content hashes. Not every pair of a group is listed.

    If some links are `known` already, `seeks` is a mask of the images that have been added since.
    """
    store, is_usable = run.descriptors.patches, images.has("fault", "")
    images, seeks = images[is_usable], (is_usable if seeks is None else seeks)[is_usable]
    contents, firsts = np.unique(images.column("content"), return_index=True)
    queries = np.flatnonzero(seeks[firsts])
    decoding = run.descriptors.extractor.decoding
    key = key_of(_VERSION, thumbnails.VERSION, contents, known, queries, decoding)
    links: Integers | None = run.cache.load("copies", key)
    if links is None:
        distinct, pairs = images.select(*store.columns)[firsts], np.searchsorted(contents, known)
        has_work = len(distinct) > 1 and len(queries)
        links = contents[_search(run, distinct, pairs, queries) if has_work else pairs]
        run.cache.save("copies", key, links)
    return links


def _search(run: Run, images: ImageTable, links: Integers, queries: Integers) -> Integers:
    cluster, store, count = run.cluster, run.descriptors.patches, len(images)
    hands = deal(images, store, 1 + count // _IMAGES_PER_TASK)
    parts = cluster.submit_each(
        partial(Store.gather, store), [images[it] for it in hands], SIGNATURES
    )
    kinds = range(len(thumbnails.SIGNATURES))
    cells = cluster.submit_each(_cells_of, list(kinds), parts, np.argsort(np.concatenate(hands)))
    places = [Places.of(images, store, THUMBNAIL)]
    groups, tried = components(count, links), np.empty(0, int)
    for number, partners in enumerate(_ROUNDS):
        shares = np.array_split(queries, 1 + len(queries) // _IMAGES_PER_TASK)
        shared, futures = cluster.share(groups), []
        for own, most in zip(cells, partners, strict=True):
            futures += cluster.submit_each(_pairs_of, shares, own, shared, most) if most else []
        numbers = np.setdiff1d(np.sort(np.concatenate(cluster.gather(futures))) @ (count, 1), tried)
        pairs = _few_by_groups(np.column_stack(np.divmod(numbers, count)), groups)
        found = pairs[compare_pairs(run, pairs, places, _judge) > 0]
        links, tried = np.concatenate([links, found]), np.append(tried, pairs @ (count, 1))
        groups = components(count, links)
        if number and not len(queries := np.flatnonzero(np.isin(groups, groups[found]))):
            break
    return links


def _few_by_groups(pairs: Integers, groups: Integers) -> Integers:
    numbers = np.sort(groups[pairs]).astype(int) @ (len(groups), 1)
    order = np.argsort(numbers, kind="stable")
    places = places_among_equals(numbers[order])
    chosen: Integers = pairs[np.sort(order[places < _TRIES])]
    return chosen


def _cells_of(kind: int, parts: Sequence[Bytes], order: Integers) -> Cells:
    own = [np.hsplit(it, len(thumbnails.SIGNATURES))[kind] for it in parts]
    return Cells.of(np.concatenate(own)[order])


def _pairs_of(queries: Integers, cells: Cells, groups: Integers, count: int) -> Integers:
    return cells.pairs(queries, groups, count)


def _judge(pairs: Integers, pixels: Sequence[Bytes]) -> list[float]:
    squares = np.reshape(pixels, (-1, thumbnails.SIDE, thumbnails.SIDE))
    return list(map(float, are_near_copies(squares, pairs)))

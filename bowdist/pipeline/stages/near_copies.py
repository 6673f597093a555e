"""Stage: which images of a training corpus are near copies, from their stored thumbnails.

Each image is checked against the few whose signatures are nearest. Those that find a copy then look
beyond it, round by round, so that a long burst or a video ends as one group.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bowdist.arrays import Array, Bytes, Integers, places_among_equals
from bowdist.corpus.groups import NO_LINKS, components
from bowdist.corpus.lookup import is_among, is_in
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.growth import build_on_last
from bowdist.pipeline.run import SIGNATURES, THUMBNAIL, Run, deal
from bowdist.pipeline.solvers.pairs import compare_pairs
from bowdist.search import thumbnails
from bowdist.search.alignment import are_near_copies
from bowdist.search.neighbours import Centres, Members, Region
from bowdist.search.places import Places
from bowdist.store.checkpoints import Checkpoints, checkpoints_of
from bowdist.store.keys import key_of
from bowdist.store.shards import Store

_VERSION = 2  # of how candidates are found and judged
# An image's most partners by each signature, round by round. The first spares the second much work.
_ROUNDS = [(1, 0), *[(3, 2)] * 9]
_TRIES = 2  # in one round, for a pair of groups
_IMAGES_PER_REGION = 50_000
_MOST_REGIONS = 96  # Sorting images into them takes twice the square of their number in tasks.
_CENTRE_SAMPLE = 4096

type _Found = tuple[Integers, Integers]  # the rising contents that were searched, and their links
type _Signatures = tuple[Integers, list[Bytes]]  # some images' numbers, and each kind of signature


def find_near_copies(
    run: Run, images: ImageTable, known: Integers = NO_LINKS, seeks: Array | None = None
) -> Integers:
    """Return (pairs, 2) content hashes. Not every pair of a group is listed.

    If some links are `known` already, `seeks` is a mask of the images that have been added since.
    """
    store, rows = run.descriptors.thumbnails, np.flatnonzero(images.has("fault", ""))
    contents, firsts = np.unique(images.column("content")[rows], return_index=True)
    rows = rows[firsts]
    is_query = np.ones(len(rows), bool) if seeks is None else seeks[rows]
    series = _VERSION, thumbnails.VERSION, run.descriptors.extractor.decoding, seeks is None
    key = key_of(series, contents, known, is_query)

    def search(last: _Found | None) -> _Found:
        links, queries = (known, is_query) if last is None else _go_on_from(last, contents, known)
        if len(contents) < 2 or not queries.any():
            return contents, links
        with checkpoints_of(run.cache, key, is_long=run.is_large) as checkpoints:
            distinct, pairs = images.select(*store.columns)[rows], np.searchsorted(contents, links)
            return contents, contents[_search(run, distinct, pairs, queries, checkpoints)]

    return build_on_last(run, "copies", series, key, search)[1]


def _go_on_from(last: _Found, contents: Integers, known: Integers) -> tuple[Integers, Array]:
    """Return the links that still hold. New images seek, and so do those that lost a link."""
    searched, links = last
    holds = is_among(links, contents).all(axis=1)
    queries = ~is_among(contents, searched) | is_in(contents, links[~holds].ravel())
    return np.unique(np.concatenate([known, links[holds]]), axis=0), queries


def _search(
    run: Run, images: ImageTable, links: Integers, queries: Array, checkpoints: Checkpoints
) -> Integers:
    cluster, count, by_kind = run.cluster, len(images), _sort_into_regions(run, images)
    places = [Places.of(images, run.descriptors.thumbnails, THUMBNAIL)]
    groups, tried = components(count, links).astype(np.int32), np.empty(0, int)
    for number, partners in enumerate(_ROUNDS):
        shared, futures = (cluster.share(queries), cluster.share(groups)), []
        for regions, most in zip(by_kind, partners, strict=True):
            futures += cluster.submit_each(Region.pairs, regions, *shared, most) if most else []
        numbers = np.sort(np.concatenate(cluster.gather(futures))) @ np.array([count, 1])
        numbers = np.sort(np.setdiff1d(numbers, tried))
        pairs = _few_by_groups(np.column_stack(np.divmod(numbers, count)), groups)
        found = pairs[compare_pairs(run, pairs, places, _judge, checkpoints) > 0]
        links, tried = np.concatenate([links, found]), np.append(tried, pairs @ (count, 1))
        groups = components(count, links).astype(np.int32)
        if number and not (queries := is_in(groups, groups[found].ravel())).any():
            break
    return links


def _sort_into_regions(run: Run, images: ImageTable) -> list[list[Any]]:
    """Return the futures of the regions of each kind of signature."""
    cluster, store = run.cluster, run.descriptors.thumbnails
    count, by_kind = min(-(-len(images) // _IMAGES_PER_REGION), _MOST_REGIONS), []
    numbered = images.with_columns({"row": np.arange(len(images), dtype=np.int32)})
    tables = [numbered[it] for it in deal(images, store, count)]
    parts = cluster.submit_each(partial(_read_signatures, store), tables)
    samples = cluster.submit_each(_every, parts, 1 + len(images) // _CENTRE_SAMPLE)
    for kind in range(len(thumbnails.SIGNATURES)):
        centres = cluster.submit(_choose_centres, samples, kind, count)
        placed = cluster.submit_each(_place, parts, kind, centres)
        by_kind.append(
            [
                cluster.submit(Region.of, cluster.submit_each(Members.within, placed, it), it)
                for it in range(count)
            ]
        )
    return by_kind


def _read_signatures(store: Store, images: ImageTable) -> _Signatures:
    signatures = store.gather(images, SIGNATURES)
    return images.column("row"), np.hsplit(signatures, len(thumbnails.SIGNATURES))


def _every(part: _Signatures, step: int) -> _Signatures:
    rows = np.flatnonzero(part[0] % step == 0)
    return part[0][rows], [it[rows] for it in part[1]]


def _choose_centres(samples: Sequence[_Signatures], kind: int, count: int) -> Centres:
    order = np.argsort(np.concatenate([numbers for numbers, _ in samples]))
    return Centres.of(np.concatenate([it[kind] for _, it in samples])[order], count)


def _place(part: _Signatures, kind: int, centres: Centres) -> Members:
    return Members.of(part[0], part[1][kind], centres)


def _few_by_groups(pairs: Integers, groups: Integers) -> Integers:
    numbers = np.sort(groups[pairs]).astype(int) @ (len(groups), 1)
    order = np.argsort(numbers, kind="stable")
    places = places_among_equals(numbers[order])
    chosen: Integers = pairs[np.sort(order[places < _TRIES])]
    return chosen


def _judge(pairs: Integers, pixels: Sequence[Bytes]) -> list[float]:
    squares = np.reshape(pixels, (-1, thumbnails.SIDE, thumbnails.SIDE))
    return list(map(float, are_near_copies(squares, pairs)))

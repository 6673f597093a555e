"""Stage: listing an index's images, with its inverted file, and binary codes if they are many."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bowdist.corpus.lookup import is_among, is_in
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.stages.segments import update_segments
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.processes import release_memory
from bowdist.runtime.step import Step
from bowdist.search.catalogue import KEYPOINTS, VECTORS, Catalogue
from bowdist.search.codes import Coder, Codes
from bowdist.search.index import Index
from bowdist.search.paths import Paths
from bowdist.search.places import Places
from bowdist.storage.addresses import is_url
from bowdist.store.shards import Rows, Store

FEWEST_CODED = 5000  # images, which is also how many the coder learns from

_BITS = "bits"
_GROWTH = 4  # after which the coder is learned again
_IMAGES_PER_TASK = 2048


def update_catalogue(
    space: Workspace, index: Index, images: ImageTable, stores: Mapping[str, Store], words: int
) -> int:
    """Publish the catalogue of these images, and return the number that have left it."""
    home, address = os.path.realpath(os.curdir), index.folder.address
    paths = Paths.of(
        (it.path for it in images), home, address if is_url(address) else os.path.realpath(address)
    )
    found = {name: Places.of(images, it, name) for name, it in stores.items()}
    catalogue = Catalogue(images.column("content"), paths, found.get(VECTORS), found.get(KEYPOINTS))
    before, codes, dropped = _compare(index, catalogue)
    if keypoints := catalogue.keypoints:
        names = update_segments(
            space, before.segments if before else (), catalogue.contents, keypoints, words
        )
        index = replace(index, segments=names)
    if (vectors := stores.get(VECTORS)) and len(images) >= FEWEST_CODED:
        # The driver is at its fullest with all the codes, so the other columns stay behind.
        places = images.select("content", "fault", *vectors.columns)
        catalogue = replace(catalogue, codes=_code(space, places, vectors, codes))
    index.publish(catalogue, before)
    return dropped


def _compare(index: Index, new: Catalogue) -> tuple[Index | None, Codes | None, int]:
    """Return the published index, its codes if they still serve, and how many images it loses."""
    before = None
    with suppress(InputError):  # It is damaged.
        if before := Index.read(index.folder):
            old = before.catalogue(with_codes=False)
            is_kept = is_among(old.contents, np.sort(new.contents))
            if not is_kept.all():
                is_kept |= is_in(old.paths.hashes(), new.paths.hashes())
            codes = old.codes if before.embedder_name == index.embedder_name else None
            return before, codes, int((~is_kept).sum())
    return before, None, 0


def _code(space: Workspace, images: ImageTable, vectors: Store, earlier: Codes | None) -> Codes:
    if earlier and len(images) < _GROWTH * earlier.learned_at:
        coder, learned_at = earlier.coder, earlier.learned_at
    else:
        sample = images[np.argsort(images.column("content"))[:FEWEST_CODED]]  # Hashes are random.
        coder = Coder.learn(vectors.gather(sample, VECTORS).astype(np.float32))
        learned_at = len(images)
    store = space.cache.store("codes", [vectors.name, coder], {_BITS: 1})
    step = Step(partial(_code_vectors, vectors, coder, store), [store])
    images = map_partitions(space, step, images, following=vectors, size=_IMAGES_PER_TASK)
    release_memory()
    return Codes(coder, learned_at, store.gather(images, _BITS))


def _code_vectors(
    vectors: Store, coder: Coder, store: Store, images: ImageTable
) -> Iterator[dict[Store, Rows]]:
    for bits in coder(vectors.gather(images, VECTORS).astype(np.float32)):
        yield {store: {_BITS: bits[None]}}

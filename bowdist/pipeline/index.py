"""The indexing job: bringing a search index up to date with a corpus."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.source import read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.features.feature_set import Picture
from bowdist.pipeline.disk import check_room
from bowdist.pipeline.job import IndexJob
from bowdist.pipeline.listing import inspector
from bowdist.pipeline.resuming import cluster_for, count_images, plan_in, work_in
from bowdist.pipeline.shrinkage import count_by_folder, refuse_shrinkage, refuse_unreadable
from bowdist.pipeline.sizes import worker_bytes
from bowdist.pipeline.stages.catalogue import update_catalogue
from bowdist.pipeline.stages.embedder import Method, choose_embedders, given_embedder
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.needs import Needs, folders_of
from bowdist.runtime.progress import Reporter
from bowdist.runtime.step import Step
from bowdist.search.catalogue import KEYPOINTS, VECTORS
from bowdist.search.embedding import WIDEST, Embedder, decoding_of
from bowdist.search.hamming import HammingEmbedder, as_rows
from bowdist.search.index import Index
from bowdist.store.cache import Cache
from bowdist.store.shards import Rows, Store
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import SKIPPED, WorkFolder

_LOCAL_BYTES = 12_000  # of an image's keypoints and postings


def update_index(job: IndexJob, reporter: Reporter | None = None) -> dict[str, int]:
    """Return the numbers of images: in the index, new or changed, skipped, and dropped."""
    out = WorkFolder(job.out, "index")

    def plan() -> tuple[ImageTable, Embedder | Method | None]:
        out.check_usable()
        given = given_embedder(job)
        images = read_unlabelled(job.source, inspector(cluster, job.source, stored), job.hints)
        refuse_shrinkage(images, before())
        return images, given

    def compute(space: Workspace) -> dict[str, int]:
        stage = cluster.reporter.run
        index, embedder, hamming = stage(
            "embedder", choose_embedders, space, images, given, job.match
        )
        decoding, stores = decoding_of(embedder, hamming), {}
        if embedder:
            stores[VECTORS] = space.cache.store("vectors", [decoder_key(), embedder], {VECTORS: 1})
        if hamming:
            inputs, ragged = [decoder_key(), decoding, hamming], {KEYPOINTS: "keypoint"}
            stores[KEYPOINTS] = space.cache.store("keypoints", inputs, {KEYPOINTS: 1}, ragged)
        step = Step(partial(_embed, stores), list(stores.values()), decoding, index.embedders)
        check = partial(
            check_room, out.folder, 2 * WIDEST * bool(embedder) + _LOCAL_BYTES * bool(hamming)
        )
        found = stage("vectors", map_partitions, space, step, images, check=check)
        refuse_unreadable(found)
        refuse_shrinkage(found, before())
        words = len(hamming.centres) if hamming else 0
        dropped = stage("catalogue", update_catalogue, space, index, found.usable, stores, words)
        write_csv(out.folder, SKIPPED, ("path", "reason"), found.skipped())
        return count_images(found) | {"dropped": dropped}

    @cache
    def before() -> Counter[str]:
        with suppress(InputError):  # A damaged index is written again, or else refused later.
            if not job.allow_shrink and (index := Index.read(out.folder)):
                return count_by_folder(index.catalogue(with_codes=False).paths)
        return Counter()

    with cluster_for(job, reporter) as cluster:
        stored = Cache(out.cache_folder())
        images, given = plan_in(out, cluster, plan)
        needs = Needs(folders_of(images), worker_bytes(given))
        return work_in(out, Workspace(cluster, stored, needs), compute)


def _embed(
    stores: Mapping[str, Store],
    embedders: tuple[Embedder | None, HammingEmbedder | None],
    pictures: Iterator[Picture],
) -> Iterator[dict[Store, Rows]]:
    embedder, hamming = embedders
    for picture in pictures:
        rows: dict[str, Array] = {}
        if embedder:
            rows[VECTORS] = np.array(list(embedder.embed([picture])), np.float16)
        if hamming:
            rows[KEYPOINTS] = as_rows(next(hamming.embed(picture)))
        yield {stores[name]: {name: it} for name, it in rows.items()}

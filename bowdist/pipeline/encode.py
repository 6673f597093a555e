"""The encoding job: a model's vector of each image, in one Parquet file for use elsewhere."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from bowdist.blocks import side_by_side
from bowdist.corpus.columns import to_arrow
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.features.feature_set import Picture
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.model.upkeep import using
from bowdist.pipeline.job import EncodeJob
from bowdist.pipeline.label import SavedModel
from bowdist.pipeline.resuming import cluster_for, count_images, inspector, work_in
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage, refuse_unreadable
from bowdist.pipeline.sizes import check_room
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.progress import Reporter
from bowdist.runtime.step import Step
from bowdist.store.cache import Cache
from bowdist.store.exports import named_columns, paths_in, write_parquet
from bowdist.store.shards import Rows, Store
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import SKIPPED, WorkFolder

VECTORS = "vectors.parquet"

_VECTOR = "vector"
_PARTITION_BYTES = 2**25


def encode_corpus(job: EncodeJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Write vectors.parquet, and return the numbers of images: encoded, new and skipped."""
    out = WorkFolder(job.out, "encoding")

    def plan() -> tuple[SavedModel, ImageTable]:
        out.check_usable()
        saved, mapper = SavedModel(job.model, job.masks), inspector(cluster, job.source)
        try:
            images = read_corpus(job.source, mapper)
        except InputError as error:  # It need have no labels, but one stray file also loses them.
            images = read_unlabelled(job.source, mapper)
            cluster.reporter.note(f"leaving the labels empty: {error}")
        return saved, saved.with_masks(images)

    def compute(space: Workspace) -> dict[str, Any]:
        model = saved.model
        parts = decoder_key(), model.extractor, model.codebooks, model.encoder
        store = space.cache.store("vectors", parts, {_VECTOR: 1})
        step = Step(
            partial(_encode, store),
            [store],
            model.longest_side,
            partial(read_version, saved.version),
        )
        size = 4 * sum(it.width for it in model.recipe.blocks(len(model.classes)))
        check = lambda new: check_room(out.folder, len(new), 2 * size * len(new))  # noqa: E731
        found = cluster.reporter.run("vectors", map_partitions, space, step, images, check=check)
        refuse_unreadable(found)
        refuse_shrinkage(
            None if job.allow_shrink else Census.of_paths(paths_in(out.folder, VECTORS)), found
        )
        partitions = found.usable.partitions(max(1, _PARTITION_BYTES // size))
        columns = (
            named_columns(it) | {_VECTOR: to_arrow(store.gather(it, _VECTOR))} for it in partitions
        )
        cluster.reporter.run("table", lambda: write_parquet(out.folder, VECTORS, columns))
        write_csv(out.folder, SKIPPED, ("path", "reason"), found.skipped())
        return count_images(found)

    with cluster_for(job, reporter) as cluster:
        saved, images = cluster.reporter.run("corpus", plan)
        with using(saved.version):
            return work_in(
                out,
                Workspace(cluster=cluster, cache=Cache(out.cache_folder())),
                saved.needs(images),
                compute,
            )


def _encode(store: Store, model: Model, pictures: Iterator[Picture]) -> Iterator[dict[Store, Rows]]:
    for bags in model.bags(pictures):
        yield {store: {_VECTOR: side_by_side(list(model.encoder.blocks_of(bags))).astype("f4")}}

"""The encoding job: a model's vector of each image, in one Parquet file for use elsewhere."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from bowdist.blocks import side_by_side
from bowdist.corpus.columns import to_arrow
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, warn
from bowdist.features.feature_set import Picture
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.disk import check_room
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.label import Saved, apply_model
from bowdist.pipeline.resuming import count_images
from bowdist.pipeline.shrinkage import count_by_folder, refuse_shrinkage, refuse_unreadable
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.progress import Reporter
from bowdist.runtime.step import Step
from bowdist.store.exports import named_columns, paths_in, write_parquet
from bowdist.store.shards import Rows, Store
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import SKIPPED, WorkFolder

VECTORS = "vectors.parquet"

_VECTOR = "vector"
_PARTITION_BYTES = 2**25


def encode_corpus(job: LabelJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Write vectors.parquet, and return the numbers of images: encoded, new and skipped."""
    out, reporter = WorkFolder(job.out, "encoding"), reporter or Reporter()

    def list_images(mapper: Mapper) -> ImageTable:
        try:
            return read_corpus(job.source, mapper, job.hints, tell=reporter.note)
        except InputError as error:  # It need have no labels.
            images = read_unlabelled(job.source, mapper, job.hints)
            warn(f"leaving the labels empty: {error}")
            return images

    def compute(space: Workspace, saved: Saved, images: ImageTable) -> dict[str, Any]:
        (version, model), stage = saved, space.cluster.reporter.run
        parts = decoder_key(), model.extractor, model.codebooks, model.encoder
        store = space.cache.store("vectors", parts, {_VECTOR: 1})
        step = Step(
            partial(_encode, store), [store], model.decoding, partial(read_version, version)
        )
        size = 4 * sum(it.width for it in model.recipe.blocks(len(model.classes)))
        check = partial(check_room, out.folder, 2 * size)
        found = stage("vectors", map_partitions, space, step, images, check=check)
        refuse_unreadable(found)
        refuse_shrinkage(found, before())
        tables = (
            named_columns(it) | {_VECTOR: to_arrow(store.gather(it, _VECTOR))}
            for it in found.usable.partitions(max(1, _PARTITION_BYTES // size))
        )
        stage("table", write_parquet, out.folder, VECTORS, tables)
        write_csv(out.folder, SKIPPED, ("path", "reason"), found.skipped())
        return count_images(found)

    before = cache(
        lambda: count_by_folder(() if job.allow_shrink else paths_in(out.folder, VECTORS))
    )
    return apply_model(job, out, reporter, list_images, before, compute)


def _encode(store: Store, model: Model, pictures: Iterator[Picture]) -> Iterator[dict[Store, Rows]]:
    for bags in model.bags(pictures):
        yield {store: {_VECTOR: side_by_side(list(model.encoder.blocks_of(bags))).astype("f4")}}

"""Bringing a search index up to date with a corpus: only new and changed images are read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.corpus.images import Corpus, ImageFile, Skipped
from bowdist.corpus.source import read_unlabelled
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.model.files import find_current, read_version
from bowdist.pipeline.job import IndexJob
from bowdist.pipeline.shards.intake import Intake, Reader
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.shards.workspace import Workspace
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.stages.cataloguing import update_catalogue
from bowdist.pipeline.stages.disk import check_room
from bowdist.pipeline.stages.extraction import Described, check_losses, describe
from bowdist.pipeline.stages.histograms import encode_training
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import worker_bytes
from bowdist.pipeline.staging import DIRECT, Host, Stages, staged
from bowdist.pipeline.training import learn_encoders
from bowdist.pipeline.workers.needs import Needs, folders_of
from bowdist.recipes.loading import load_recipe
from bowdist.search.embedding import WIDEST, Embedder
from bowdist.search.index import EMBEDDER, VECTORS, Index
from bowdist.storage.folder import Folder
from bowdist.store.fingerprints import digest_of, lot_of
from bowdist.store.work_folder import IndexFolder

_OWN_RECIPE = "late-fusion"
_TEACHING_IMAGES = 500
_FEW_TEACHERS, _GROWTH = 100, 4  # A codebook of so few images is learned again after such growth.


def update_index(job: IndexJob, host: Host = DIRECT) -> dict[str, int]:
    """Returns the numbers of images: in the index, read by this run, skipped, and dropped."""
    with staged(job, host) as stage:
        corpus, given = stage("corpus", _plan, job)
        out = IndexFolder(job.out)
        space = Workspace(cache=out.cache(), cluster=stage.cluster)
        needs = Needs(folders_of(corpus.images), worker_bytes(given))
        return stage.work_in(out, space, needs, partial(_compute, stage, job, corpus, given))


def _plan(job: IndexJob) -> tuple[Corpus, Embedder | None]:
    IndexFolder(job.out).check_usable()
    given = Embedder.of_model(read_version(find_current(job.model))) if job.model else None
    corpus = read_unlabelled(job.source)
    _check_source(job, corpus.images, corpus.skipped)
    return corpus, given


def _check_source(job: IndexJob, usable: Iterable[ImageFile], skipped: Sequence[Skipped]) -> None:
    before = None
    with suppress(InputError):  # A damaged index is written again, or else refused later.
        if not job.allow_shrink and (index := Index.read(Folder.at(job.out))):
            before = Census.by_folder(index.catalogue().paths.spellings())
    refuse_shrinkage(before, Census.by_folder(it.path for it in usable), skipped)


def _compute(
    stage: Stages, job: IndexJob, corpus: Corpus, given: Embedder | None, space: Workspace
) -> dict[str, int]:
    out = IndexFolder(job.out)
    index = _choose_embedder(stage, space, out.folder, corpus, given)
    intake = Intake(space, space.place("vectors", index.embedder_name), corpus.images, [VECTORS])

    def check(new: Sequence[ImageFile]) -> None:
        check_room(out.folder, len(new), len(new) * 2 * WIDEST)

    shards, skipped, new = stage(
        "vectors", intake.complete, vector_reader, index.embedder_folder, check=check
    )
    check_losses(corpus, skipped := [*corpus.skipped, *skipped])
    _check_source(job, (image for it in shards for image in it.images), skipped)
    dropped = stage("catalogue", update_catalogue, stage.cluster, index, shards, new)
    out.write_skipped(skipped)
    images = sum(map(len, shards))
    return {"images": images, "read": len(new), "skipped": len(skipped), "dropped": dropped}


def _choose_embedder(
    stage: Stages, space: Workspace, folder: Folder, corpus: Corpus, given: Embedder | None
) -> Index:
    """An index keeps the embedder that it has, unless it is given a model."""
    if given is None and (current := Index.read(folder)):
        # It must be sound, even if there is nothing to read.
        teachers = current.embedder().teachers
        if not 0 < teachers < _FEW_TEACHERS or len(corpus.images) < _GROWTH * teachers:
            return current
    embedder = given or _learn_embedder(stage, space, corpus)
    index = Index(folder, digest_of(embedder))
    try:
        index.embedder()
    except InputError:  # It is new, or damaged.
        EMBEDDER.write(index.embedder_folder, embedder)
    return index


def _learn_embedder(stage: Stages, space: Workspace, corpus: Corpus) -> Embedder:
    recipe = load_recipe(_OWN_RECIPE, ["features.segment=false"])
    extractor = Extractor(recipe.features, tuple(recipe.cues))
    run = Run(**vars(space), recipe=recipe, extractor=extractor, seed=0, stores_descriptors=False)
    drawn = sorted(corpus.images, key=partial(lot_of, seed=0))[:_TEACHING_IMAGES]
    images, skipped = stage("descriptors", describe, run, Corpus(tuple(drawn)))
    if not images.shards:
        raise InputError(f"no image is readable ({skipped[0].path}: {skipped[0].reason})")
    words = min(max(recipe.words.values()), max(2, images.descriptor_count // 10))
    smaller = {
        k: it.model_copy(update={"words": min(it.words, words)})
        for k, it in recipe.codebooks.items()
    }
    run = replace(run, recipe=recipe.model_copy(update={"codebooks": smaller}))
    learned = learn_encoders(stage, run, Described(images, ShardSet((), ()), ()))
    blocks = stage("histograms", encode_training, run, images, learned.encoders[0])
    return Embedder.with_idf(learned.describer(extractor), blocks, len(drawn))


def vector_reader(folder: Folder) -> Reader:
    embedder = EMBEDDER.read(folder)
    return Reader(embedder.longest_side, partial(_vector, embedder))


def _vector(embedder: Embedder, rgb: Bytes, mask: Bytes | None) -> dict[str, Array]:
    return {VECTORS: embedder(rgb, mask)[None].astype(np.float16)}

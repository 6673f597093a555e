"""Bringing a search index up to date with a corpus: only new and changed images are read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.corpus.images import Corpus, ImageFile
from bowdist.corpus.source import read_unlabelled
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.model.files import find_current, read_files, read_version, write_files
from bowdist.model.model import Describer
from bowdist.pipeline.codebooks import learn_codebooks, load_quantisers
from bowdist.pipeline.disk import check_room
from bowdist.pipeline.encoders import fit_encoders
from bowdist.pipeline.extraction import Described, describe
from bowdist.pipeline.histograms import encode_training
from bowdist.pipeline.intake import Intake, Reader
from bowdist.pipeline.job import IndexJob
from bowdist.pipeline.needs import Needs, folders_of
from bowdist.pipeline.results import write_skipped
from bowdist.pipeline.run import Run
from bowdist.pipeline.shard_set import ShardSet
from bowdist.pipeline.stages import DIRECT, Host, Stages, staged
from bowdist.pipeline.words import assign_words
from bowdist.pipeline.workspace import Workspace
from bowdist.recipes.loading import load_recipe
from bowdist.search.embedding import WIDEST, Embedder
from bowdist.search.index import VECTORS, Index, Page
from bowdist.store.fingerprints import digest_of, lot_of
from bowdist.store.folder import Folder
from bowdist.store.work_folder import IndexFolder

_OWN_RECIPE = "late-fusion"
_TEACHING_IMAGES = 500


def update_index(job: IndexJob, host: Host = DIRECT) -> dict[str, int]:
    """Returns the numbers of images: in the index, read by this run, and skipped."""
    with staged(job, host) as stage:
        corpus, given = stage("corpus", _plan, job)
        out = IndexFolder(job.out)
        space = Workspace(cache=out.cache(), cluster=stage.cluster)
        compute = partial(_compute, stage, out, corpus, given)
        return stage.work_in(out, space, Needs(folders_of(corpus.images)), compute)


def _plan(job: IndexJob) -> tuple[Corpus, Embedder | None]:
    IndexFolder(job.out).check_usable()
    given = Embedder.of_model(read_version(find_current(job.model))) if job.model else None
    return read_unlabelled(job.source), given


def _compute(
    stage: Stages, out: IndexFolder, corpus: Corpus, given: Embedder | None, space: Workspace
) -> dict[str, int]:
    index = stage("embedder", _choose_embedder, space, out.folder, corpus, given)
    intake = Intake(space, space.place("vectors", index.embedder_name), corpus.images, [VECTORS])

    def check(new: Sequence[ImageFile]) -> None:
        check_room(out.folder, len(new), len(new) * 2 * WIDEST)

    shards, skipped, new = stage(
        "vectors", intake.complete, vector_reader, index.embedder_folder, check=check
    )
    if not shards:
        raise InputError(f"no image is readable ({skipped[0].path}: {skipped[0].reason})")
    pages = [
        Page(
            shard.entry.folder.address.removeprefix(f"{out.folder.address}/"),
            [span.start for span in shard.spans],
            [image.path for image in shard.images],
        )
        for shard in shards
    ]
    replace(index, pages=pages).write()
    write_skipped(out, skipped := [*corpus.skipped, *skipped])
    return {"images": sum(map(len, shards)), "read": len(new), "skipped": len(skipped)}


def _choose_embedder(
    space: Workspace, folder: Folder, corpus: Corpus, given: Embedder | None
) -> Index:
    """An index keeps the embedder that it has, unless it is given a model."""
    if given is None and (index := Index.read(folder)):
        index.embedder()  # It must be sound, even if there is nothing to read.
        return index
    embedder = given or _learn_embedder(space, corpus)
    index = Index(folder, digest_of(embedder), [])
    try:
        index.embedder()
    except InputError:  # It is new, or damaged.
        write_files(index.embedder_folder, embedder)
    return index


def _learn_embedder(space: Workspace, corpus: Corpus) -> Embedder:
    recipe = load_recipe(_OWN_RECIPE, ["weighting.background=1"])
    extractor = Extractor(recipe.features, tuple(recipe.cues))
    run = Run(**vars(space), recipe=recipe, extractor=extractor, seed=0, stores_descriptors=False)
    drawn = sorted(corpus.images, key=partial(lot_of, seed=0))[:_TEACHING_IMAGES]
    images, skipped = describe(run, Corpus(tuple(drawn)))
    if not images.shards:
        raise InputError(f"no image is readable ({skipped[0].path}: {skipped[0].reason})")
    words = min(max(recipe.words.values()), max(2, images.descriptors // 10))
    smaller = {
        k: it.model_copy(update={"words": min(it.words, words)})
        for k, it in recipe.codebooks.items()
    }
    run = replace(run, recipe=recipe.model_copy(update={"codebooks": smaller}))
    codebooks = learn_codebooks(run, [images])
    found = assign_words(run, Described(images, ShardSet((), ()), ()), codebooks)
    (encoder,) = fit_encoders(run, [images], found, recipe.patch_weights[0])
    describer = Describer(extractor, load_quantisers(codebooks[0]), encoder.load())
    return Embedder.with_idf(describer, encode_training(run, images, encoder))


def vector_reader(folder: Folder) -> Reader:
    embedder = read_files(Embedder, folder)
    return Reader(embedder.extractor.settings.longest_side, partial(_vector, embedder))


def _vector(embedder: Embedder, rgb: Bytes, mask: Bytes | None) -> dict[str, Array]:
    return {VECTORS: embedder(rgb, mask)[None].astype(np.float16)}

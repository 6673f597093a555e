"""Stage: what turns an index's images into vectors: a model's parts, or a codebook of its own."""

from dataclasses import replace

import numpy as np

from bowdist.corpus.columns import Categories
from bowdist.corpus.listing import hash_text
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import MAIN
from bowdist.model.model import Describer
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import with_folds
from bowdist.pipeline.stages.codebooks import learn_codebooks
from bowdist.pipeline.stages.descriptors import describe, open_descriptors
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.histograms import gather_vectors
from bowdist.pipeline.stages.words import assign_words
from bowdist.recipes.loading import load_recipe
from bowdist.runtime.mapping import Workspace
from bowdist.search.embedding import Embedder
from bowdist.search.index import Index
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.keys import key_of

_OWN_RECIPE = "late-fusion"
_SAMPLE = 500  # images
_SMALL_SAMPLE, _GROWTH = 100, 4  # A codebook of so few images is learned again after such growth.


def choose_embedder(
    space: Workspace, folder: Folder, images: ImageTable, given: Embedder | None
) -> tuple[Index, Embedder]:
    """An index keeps the embedder that it has, unless it is given a model's."""
    if given is None and (current := Index.read(folder)):
        sample = (embedder := current.embedder()).sample_size
        if not 0 < sample < _SMALL_SAMPLE or len(images) < _GROWTH * sample:
            return current, embedder
    embedder = given or _learn(space, images.usable)
    index = Index(folder, key_of(embedder))
    try:
        index.embedder()
    except InputError:  # It is new, or damaged.
        index.write_embedder(embedder)
    return index, embedder


def _learn(space: Workspace, images: ImageTable) -> Embedder:
    # What is computed on the way is of no later use, so it is kept out of the index's own record.
    cache = Cache(space.cache.folder.unsynced())
    recipe = load_recipe(_OWN_RECIPE, ["features.segment=false"])
    descriptors = open_descriptors(cache, extractor := Extractor(recipe.sets, recipe.cues), {})
    run = Run(**vars(replace(space, cache=cache)), recipe=recipe, descriptors=descriptors, seed=0)
    ranks = np.fromiter(map(hash_text, images.texts("key")), np.uint64, len(images))
    drawn = describe(run, images[np.sort(np.argsort(ranks)[:_SAMPLE])])
    if not (sample := drawn.usable):
        raise InputError(f"no image is readable ({next(drawn.skipped()).error()})")
    training = Categories(np.zeros(len(sample), int), ["train"])
    sample = with_folds(sample.with_columns({"split": training, "group": sample.column("hash")}), 0)

    most = max(2, descriptors.count(sample, MAIN) // 10)
    specs = {
        k: it.model_copy(update={"words": min(it.words, most)})
        for k, it in recipe.codebooks.items()
    }
    run = replace(run, recipe=recipe.model_copy(update={"codebooks": specs}))
    sample, words = assign_words(run, sample, learn_codebooks(run, sample)[0])
    (encoder,), _ = fit_encoders(run, [sample], words, recipe.patch_weights[0])
    blocks = gather_vectors(run, sample, words[0], encoder)
    return Embedder.with_idf(Describer(extractor, words[0].codebooks, encoder), blocks, len(drawn))

"""Stage: a model's probability of each class for each image, from its file or its stored vector."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import Picture
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.model.predictions import SCORE_DIGITS
from bowdist.pipeline.run import Vectors
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.step import Step
from bowdist.storage.folder import Folder
from bowdist.store.shards import Rows, Store

SCORES = "scores"

_VECTORS_PER_TASK = 800  # Each task passes over all the support vectors.


def score_images(
    space: Workspace,
    images: ImageTable,
    version: Folder,
    model: Model,
    vectors: Vectors | None = None,
) -> tuple[ImageTable, Store]:
    store = space.cache.store("scores", [decoder_key(), model], {SCORES: 1})
    load = partial(read_version, version)
    if vectors is None:
        step = Step(partial(_score_pictures, store), [store], model.decoding, load)
        return map_partitions(space, step, images), store
    step = Step(partial(_score_vectors, store, vectors), [store], load=load)
    images = map_partitions(space, step, images, following=vectors.store, size=_VECTORS_PER_TASK)
    return images, store


def likeliest(images: ImageTable, store: Store) -> tuple[Integers, Floats]:
    """Return each image's likeliest class and its score."""
    classes, scores = np.zeros(len(images), int), np.zeros(len(images))
    for row, own in store.scan(images, [SCORES]):
        classes[row], scores[row] = own[SCORES].argmax(), own[SCORES].max()
    return classes, scores.round(SCORE_DIGITS)


def scores_of(model: Model, pictures: Iterator[Picture]) -> Floats:
    """Score pictures together, since each call passes over all the support vectors."""
    return model.score(blocks) if (blocks := model.encode(pictures)) else np.empty((0, 0))


def _score_pictures(
    store: Store, model: Model, pictures: Iterator[Picture]
) -> list[dict[Store, Rows]]:
    return _as_rows(store, scores_of(model, pictures))


def _score_vectors(
    store: Store, vectors: Vectors, model: Model, images: ImageTable
) -> list[dict[Store, Rows]]:
    return _as_rows(store, model.score(vectors.blocks(images)))


def _as_rows(store: Store, scores: Floats) -> list[dict[Store, Rows]]:
    return [{store: {SCORES: row[None]}} for row in scores.astype(np.float32)]

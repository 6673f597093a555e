"""Stage: a model's answer for each image, from its file or its stored vector."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import Picture
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.model.predictions import SCORE_DIGITS, Answer
from bowdist.pipeline.run import Descriptors, Vectors
from bowdist.runtime.mapping import Workspace, map_partitions
from bowdist.runtime.step import Step
from bowdist.storage.folder import Folder
from bowdist.store.shards import Rows, Store

_SCORES = "scores"  # of each class, and in the last column the familiarity

_SCORES_AT_ONCE = 8192
_VECTORS_PER_TASK = 800  # Each task passes over all the support vectors.


class Likeliest(NamedTuple):
    """Each image's likeliest class, the score of that, and the image's familiarity."""

    classes: Integers
    scores: Floats
    familiarity: Floats


def score_images(
    space: Workspace,
    images: ImageTable,
    version: Folder,
    model: Model,
    stored: tuple[Descriptors, Vectors] | None = None,
) -> tuple[ImageTable, Store]:
    store = space.cache.store("scores", [decoder_key(), model], {_SCORES: 2})
    load = partial(read_version, version)
    if stored is None:
        step = Step(partial(_score_pictures, store), [store], model.decoding, load)
        return map_partitions(space, step, images), store
    step = Step(partial(_score_vectors, store, *stored), [store], load=load)
    images = map_partitions(space, step, images, following=stored[1].store, size=_VECTORS_PER_TASK)
    return images, store


def likeliest(images: ImageTable, store: Store) -> Likeliest:
    classes, (scores, familiarity) = np.zeros(len(images), int), np.zeros((2, len(images)))
    order, places = store.order(images), images.select(*store.columns)
    for rows in (order[at : at + _SCORES_AT_ONCE] for at in range(0, len(order), _SCORES_AT_ONCE)):
        own = store.gather(places[rows], _SCORES)
        classes[rows], scores[rows] = own[:, :-1].argmax(axis=1), own[:, :-1].max(axis=1)
        familiarity[rows] = own[:, -1]
    return Likeliest(classes, scores.round(SCORE_DIGITS), familiarity.round(SCORE_DIGITS))


def stored_answers(images: ImageTable, store: Store) -> Iterator[Answer]:
    return map(_as_answer, store.gather(images, _SCORES))


def _score_pictures(
    store: Store, model: Model, pictures: Iterator[Picture]
) -> list[dict[Store, Rows]]:
    return _as_rows(store, model.answer(pictures))


def _score_vectors(
    store: Store, descriptors: Descriptors, vectors: Vectors, model: Model, images: ImageTable
) -> list[dict[Store, Rows]]:
    return _as_rows(
        store, model.answer_vectors(vectors.blocks(images), descriptors.are_blank(images))
    )


def _as_rows(store: Store, answers: Sequence[Answer]) -> list[dict[Store, Rows]]:
    return [{store: {_SCORES: np.append(*it).astype(np.float32)[None]}} for it in answers]


def _as_answer(row: Floats) -> Answer:
    return Answer(row[:-1], float(row[-1]))

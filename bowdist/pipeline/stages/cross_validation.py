"""Stage: a prediction for every image, by a model that was trained without its fold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bowdist.arrays import Integers
from bowdist.classify.metrics import measure
from bowdist.classify.validation import deal_folds
from bowdist.corpus.columns import Categories
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import groups_of, images_key, with_folds
from bowdist.pipeline.stages.classifier import Encoders, fit_classifier
from bowdist.pipeline.stages.histograms import store_vectors
from bowdist.printing import count_of
from bowdist.store.keys import key_of

_IMAGES_AT_ONCE = 512

# Learns encoders from a table's training images, and returns the table with its words.
type Learner = Callable[[Run, ImageTable], tuple[ImageTable, Encoders, Any]]


def cross_validate(run: Run, images: ImageTable, count: int, learn: Learner) -> dict[str, Any]:
    """Return the accuracies over so many folds of all the images, whatever their split.

    All that is learned, from the codebooks on, is learned again for each fold.
    """
    labels, groups = images.labels, groups_of(images)
    if len(masks := list(deal_folds(labels, images.column("rank"), groups, count))) < 2:
        found = count_of(len(np.unique(groups)), "group")
        raise InputError(f"--folds needs several groups in a class, and there are {found} in all")
    predicted, folds = np.full(len(images), -1), np.full(len(images), -1)
    for fold, mask in enumerate(masks):
        key = key_of(images_key(images), groups, mask, run.recipe, run.descriptors.name, run.seed)
        if (own := run.cache.load("folds", key)) is None:
            run.cache.save("folds", key, own := _predict(run, images, mask, learn))
        predicted[mask], folds[mask] = own, fold
    rows = folds >= 0
    metrics = measure(labels[rows], predicted[rows], groups[rows], images.classes)
    del metrics["classes"]
    return {"folds": len(masks), "images": int(rows.sum()), **metrics}


def _predict(run: Run, images: ImageTable, is_test: Integers, learn: Learner) -> Integers:
    run = replace(run, kept=None)  # A kept codebook may have seen this fold.
    images = images.with_columns(
        {"split": Categories(is_test, ("train", "test")), "row": np.arange(len(images))}
    )
    images, encoders, _ = learn(run, with_folds(images, run.seed))
    images, vectors = store_vectors(run, images, *encoders[0])
    model = fit_classifier(run, images.training, encoders, vectors)
    scores = (model.score(vectors.blocks(it)) for it in images.test.partitions(_IMAGES_AT_ONCE))
    return np.concatenate([it.argmax(axis=1) for it in scores])[
        np.argsort(images.test.column("row"))
    ]

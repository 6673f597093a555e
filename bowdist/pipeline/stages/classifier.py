"""Stage: all that is fitted on the training images' vectors, and so a version of the model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.blocks import gathered
from bowdist.classify.classifier import Blocks, Classifier
from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.errors import InputError
from bowdist.model.files import read_version, write_version
from bowdist.model.model import Model, Transform
from bowdist.pipeline.growth import spare_last
from bowdist.pipeline.run import Run, Vectors, Words
from bowdist.pipeline.samples import (
    fold_masks,
    groups_of,
    images_key,
    validation_rows,
)
from bowdist.pipeline.sizes import Sizes
from bowdist.pipeline.solvers.gram import classifier_blocks
from bowdist.pipeline.solvers.linear import fit_linear, series_of
from bowdist.pipeline.stages.familiarity import start_familiarity
from bowdist.pipeline.stages.histograms import gather_vectors, store_vectors
from bowdist.reduction.pca import Pca
from bowdist.storage.folder import Folder
from bowdist.store.keys import key_of

type Encoders = Sequence[tuple[Words, Encoder]]


def fit_model(
    run: Run, training: ImageTable, encoders: Encoders, vectors: Vectors, models: Folder
) -> tuple[Folder, Model]:
    """Return the folder of the version, which is not yet in use, and the model.

    `encoders` has the final one, which gave the `vectors`, and then any for each fold.
    """
    key = key_of(images_key(training), training.column("fold"), groups_of(training), run.seed)
    learned = [key_of(own.codebooks, it) for own, it in encoders]
    version = models / key_of(key, run.recipe, run.descriptors.name, learned, vectors.halved)
    spare_last(run, "solutions", series_of(run, [vectors]))
    with suppress(InputError):  # A version that is unfinished or damaged is written again.
        return version, read_version(version)
    if learned[1:] == learned[:1]:  # One encoder may be both.
        encoders = encoders[:1]
    familiarity = start_familiarity(run, training, vectors, *encoders[:2][-1])
    model = fit_classifier(run, training, encoders, vectors)
    model = replace(model, training_key=key, familiarity=run.cluster.gather(familiarity))
    has_forest = any(it.uses_labels for it in run.recipe.used_codebooks.values())
    if run.is_large and len(encoders) == 1 and not has_forest:
        model = replace(model, held_out_hashes=training.column("hash")[fold_masks(training)[0]])
    write_version(models, version.name, model)
    return version, model


def fit_classifier(run: Run, training: ImageTable, encoders: Encoders, vectors: Vectors) -> Model:
    """Return a model that gives scores, and no familiarity."""
    (words, encoder), *by_fold = encoders
    transforms: tuple[Transform, ...] = ()
    if Sizes(run.recipe, len(training.classes), len(training)).is_linear:
        out_of_fold = []
        for own in by_fold:
            training, stored = store_vectors(run, training, *own)
            out_of_fold.append(stored)
        out_of_fold = out_of_fold or [vectors] * len(fold_masks(training))
        classifier, length = fit_linear(run, training, vectors, out_of_fold)
    else:
        transforms, classifier, length = _fit_exactly(run, training, vectors, by_fold)
    describer = run.descriptors.extractor, words.codebooks, encoder
    classes, hashes = training.classes, training.column("hash")
    model = Model(*describer, run.recipe, classes, transforms, classifier, length, hashes)
    return replace(model, training_groups=len(np.unique(training.column("group"))))


def _fit_exactly(
    run: Run, training: ImageTable, vectors: Vectors, by_fold: Encoders
) -> tuple[tuple[Transform, ...], Classifier, int]:
    labels, encoded = training.labels, classifier_blocks(run, training, vectors)
    transforms, blocks = _fit_transforms(run, encoded, labels, np.ones(len(labels), bool))

    def held_out() -> Iterator[tuple[Array, Blocks]]:
        for fold, mask in enumerate(fold_masks(training)):
            own = gather_vectors(run, training, *by_fold[fold]) if by_fold else encoded
            yield mask, _fit_transforms(run, own, labels, ~mask)[1]

    rows = validation_rows(training)
    sample = rows if len(rows) < len(labels) else None
    classifier = run.recipe.classifier.fit(blocks, labels, groups_of(training), held_out(), sample)
    return transforms, classifier, sum(block.shape[1] for block in blocks)


def _fit_transforms(
    run: Run, blocks: Blocks, labels: Integers, fitted: Array
) -> tuple[tuple[Transform, ...], Blocks]:
    recipe, transforms = run.recipe, list[Transform]()
    if isinstance(recipe.reduction, Pca):
        reduced = len(recipe.encoding.codebooks)
        projections, blocks = recipe.reduction.fit(gathered(blocks), reduced, fitted)
        transforms.append(projections)
    if recipe.mining:
        patterns, blocks = recipe.mining.fit(gathered(blocks), labels, fitted, run.seed)
        transforms.append(patterns)
    return tuple(transforms), blocks

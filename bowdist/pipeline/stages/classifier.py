"""Stage: all that is fitted on the gathered training vectors, and so a version of the model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.blocks import gathered
from bowdist.classify.classifier import Blocks, Classifier
from bowdist.errors import InputError
from bowdist.model.files import VERSION, read_version
from bowdist.model.history import History
from bowdist.model.model import Model, Step
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.stages.encoders import StoredEncoder
from bowdist.pipeline.stages.histograms import encode_training, store_histograms
from bowdist.pipeline.stages.learned import Learned
from bowdist.pipeline.stages.linear import fit_linear
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import Sizes
from bowdist.pipeline.stages.wide import gather_blocks
from bowdist.reduction.pca import Pca
from bowdist.storage.folder import Folder
from bowdist.store.fingerprints import fingerprint


def fit_model(
    run: Run, training: ShardSet, learned: Learned, histograms: Folder, models: Folder
) -> tuple[Folder, Model]:
    """Returns the model and its version's folder, which is not yet the current one."""
    recipe, inputs = run.recipe, [it.inputs for it in learned.encoders]
    version = models / fingerprint(training.labelled_fingerprint, recipe, inputs, run.seed)
    with suppress(InputError):  # A version that is unfinished or damaged is written again.
        return version, read_version(version)

    by_fold = learned.encoders[1:]
    steps: tuple[Step, ...] = ()
    if Sizes(recipe, len(training.classes), len(training.images)).is_linear:
        blind = [store_histograms(run, training.shards, it) for it in by_fold]
        blind = blind or [histograms] * len(training.held_out(run.seed))
        classifier, length = fit_linear(run, training, histograms, blind)
    else:
        # An encoder that is blind to a fold may also be the final one.
        others = by_fold if inputs[1:] != inputs[:1] else []
        steps, classifier, length = _fit_exactly(run, training, histograms, others)
    model = Model(
        **vars(learned.describer(run.extractor)),
        recipe=recipe,
        classes=training.classes,
        steps=steps,
        classifier=classifier,
        vector_length=length,
        training_marks=training.marks,
    )
    History.begin(models)
    VERSION.write(version, model)
    return version, model


def _fit_exactly(
    run: Run, training: ShardSet, histograms: Folder, by_fold: Sequence[StoredEncoder]
) -> tuple[tuple[Step, ...], Classifier, int]:
    labels, encoded = training.labels, gather_blocks(run, training, histograms)
    steps, blocks = _fit_steps(run, encoded, labels, np.ones(len(labels), bool))

    def held_out() -> Iterator[tuple[Array, Blocks]]:
        for fold, mask in enumerate(training.held_out(run.seed)):
            blind = encode_training(run, training, by_fold[fold]) if by_fold else encoded
            yield mask, _fit_steps(run, blind, labels, ~mask)[1]

    judges, _ = training.judges(run.seed)
    rows = None if judges is training else training.rows_of(judges.images)
    classifier = run.recipe.classifier.fit(blocks, labels, held_out(), rows)
    return steps, classifier, sum(block.shape[1] for block in blocks)


def _fit_steps(
    run: Run, blocks: Blocks, labels: Integers, fitted: Array
) -> tuple[tuple[Step, ...], Blocks]:
    recipe, steps = run.recipe, list[Step]()
    if isinstance(recipe.reduction, Pca):
        projections, blocks = recipe.reduction.fit(
            gathered(blocks), len(recipe.encoding.codebooks), fitted
        )
        steps.append(projections)
    if recipe.mining:
        patterns, blocks = recipe.mining.fit(gathered(blocks), labels, fitted, run.seed)
        steps.append(patterns)
    return tuple(steps), blocks

"""Stage: how much the middle and the background should count, chosen by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from bowdist.classify.classifier import Blocks
from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Run, Words
from bowdist.pipeline.samples import (
    VALIDATION_SAMPLE,
    fold_masks,
    groups_of,
    images_key,
    validation_sample,
)
from bowdist.pipeline.solvers.gram import classifier_blocks
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.histograms import gather_vectors, store_vectors
from bowdist.store.keys import key_of

_VERSION = 3  # of how the losses are found
_SAMPLE, _PER_CLASS = 1200, 10  # images
_LEAST_GAIN = 0.03  # of the loss, over the most even weights; other folds move it as much


def choose_weights(
    run: Run, training: ImageTable, words: Sequence[Words]
) -> Mapping[str, PatchWeights]:
    """`words` are those of the final codebooks, and then any of each fold's."""
    candidates = run.recipe.patch_weights
    if run.kept:
        return run.kept.encoder.weights
    even = min(candidates, key=lambda own: [(it.centre, -it.background) for it in own.values()])
    if len(candidates) == 1 or not training.classes:
        return even
    trial = replace(run, recipe=run.recipe.weighting_trial)
    words = words if trial.recipe.encoder_uses_labels else words[:1]
    read = [[it.codebooks[name] for name in trial.recipe.used_codebooks] for it in words]
    settings = trial.recipe.encoding, trial.recipe.classifier, candidates
    inputs = images_key(training), training.column("fold"), run.descriptors.name
    key = key_of(_VERSION, *inputs, read, settings)
    if (losses := run.cache.load("weights", key)) is None:
        count = min(VALIDATION_SAMPLE, max(_SAMPLE, _PER_CLASS * len(training.classes)))
        sample = validation_sample(training, count)
        losses = [_loss(trial, sample, words, it) for it in candidates]
        run.cache.save("weights", key, losses)
    is_clear = min(losses) < (1 - _LEAST_GAIN) * losses[candidates.index(even)]
    return candidates[int(np.argmin(losses))] if is_clear else even


def _loss(
    trial: Run, sample: ImageTable, words: Sequence[Words], weights: Mapping[str, PatchWeights]
) -> float:
    encoders, _ = fit_encoders(trial, [sample] * len(words), words, weights)
    blocks, *by_fold = (_blocks(trial, sample, *it) for it in zip(words, encoders, strict=True))
    held_out = zip(fold_masks(sample), by_fold or repeat(blocks), strict=False)
    return trial.recipe.classifier.cross_validate(
        blocks, sample.labels, groups_of(sample), held_out
    ).log_loss


def _blocks(trial: Run, sample: ImageTable, words: Words, encoder: Encoder) -> Blocks:
    if any(it.is_signed for it in trial.recipe.blocks(len(sample.classes))):  # too wide to gather
        return classifier_blocks(trial, *store_vectors(trial, sample, words, encoder))
    return gather_vectors(trial, sample, words, encoder)

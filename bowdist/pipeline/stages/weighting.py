"""Stage: how much the middle and the background should count, chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from bowdist.blocks import Block, Signed
from bowdist.encoding.weighting import PatchWeights
from bowdist.model.model import Model
from bowdist.pipeline.shards.shard import Words
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.stages.encoders import StoredEncoder, fit_encoders
from bowdist.pipeline.stages.histograms import encode_training, store_histograms
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.wide import gather_blocks


def choose_weights(
    run: Run, training: ShardSet, words: Sequence[Words], kept: Model | None = None
) -> PatchWeights:
    """`words` are those of the final codebooks, and then of any that are blind to each fold."""
    if kept:
        return kept.encoder.weights
    candidates, trial = run.recipe.patch_weights, replace(run, recipe=run.recipe.weighting_trial)
    if len(candidates) == 1 or not training.classes:
        return min(candidates, key=lambda it: (it.centre, -it.background))  # the most even
    judged = [{name: it[name] for name in trial.recipe.used_codebooks} for it in words]
    sources = [source.name for source in judged[0].values()]
    entry = run.entry("weights", training.labelled_fingerprint, sources, candidates, run.seed)
    if not entry.is_complete():
        distinct = judged if trial.recipe.encoder_uses_labels else judged[:1]
        entry.write({}, losses=[_loss(trial, training, distinct, it) for it in candidates])
    return candidates[int(np.argmin(entry.fact("losses")))]


def _loss(trial: Run, training: ShardSet, words: Sequence[Words], weights: PatchWeights) -> float:
    judges, masks = training.judges(trial.seed)
    encoders = fit_encoders(trial, [judges] * len(words), words, weights)
    blocks, *blind = (_blocks(trial, judges, encoder) for encoder in encoders)
    held_out = zip(masks, blind or repeat(blocks), strict=False)
    return trial.recipe.classifier.cross_validate(blocks, judges.labels, held_out).log_loss


def _blocks(trial: Run, training: ShardSet, encoder: StoredEncoder) -> Sequence[Block | Signed]:
    if trial.recipe.takes_residuals:  # These are too wide to gather.
        return gather_blocks(trial, training, store_histograms(trial, training.shards, encoder))
    return encode_training(trial, training, encoder)

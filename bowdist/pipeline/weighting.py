"""Stage: how much the middle and the background should count, chosen on plain histograms."""

import numpy as np

from bowdist.classify.classifier import Classification
from bowdist.encoding.plain import Plain
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.encoders import StoredEncoder, fixed_pooling
from bowdist.pipeline.histograms import encode_training
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet, Words

_JUDGE = Classification(fusion="equal", costs=(3.0,))


def choose_weights(run: Run, training: ShardSet, words: Words) -> PatchWeights:
    recipe, candidates = run.recipe, run.recipe.patch_weights
    if len(candidates) == 1:
        return candidates[0]
    names = tuple(sorted({*recipe.encoding.codebooks, *recipe.encoding.plain}))
    sources = [words[name].name for name in names]
    entry = run.entry("weights", training.labelled_fingerprint, sources, candidates, run.seed)
    if not entry.is_complete():
        plain = Plain(codebooks=names)
        poolings = tuple(fixed_pooling(plain, recipe.words[name]) for name in names)
        losses = []
        for weights in candidates:
            blocks = encode_training(run, training, StoredEncoder(plain, weights, words, poolings))
            held_out = [(mask, blocks) for mask in training.held_out(run.seed)]
            losses.append(_JUDGE.fit(blocks, training.labels, held_out).choice.log_loss)
        entry.write({}, losses=losses)
    return candidates[int(np.argmin(entry.fact("losses")))]

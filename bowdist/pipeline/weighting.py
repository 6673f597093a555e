"""Stage: how much the middle and the background should count, chosen on plain histograms."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from bowdist.classify.classifier import Classification
from bowdist.encoding.plain import Plain
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.encoders import StoredEncoder, fixed_pooling
from bowdist.pipeline.histograms import encode_training
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet, Words

_JUDGE = Classification(fusion="equal", costs=(3.0,))


def choose_weights(run: Run, training: ShardSet, words: Sequence[Words]) -> PatchWeights:
    """`words` are those of the final codebooks, and then of any that are blind to each fold."""
    recipe, candidates = run.recipe, run.recipe.patch_weights
    if len(candidates) == 1:
        return candidates[0]
    names = tuple(sorted({*recipe.encoding.codebooks, *recipe.encoding.plain}))
    sources = [words[0][name].name for name in names]
    entry = run.entry("weights", training.labelled_fingerprint, sources, candidates, run.seed)
    if not entry.is_complete():
        plain = Plain(codebooks=names)
        poolings = tuple(fixed_pooling(plain, recipe.words[name]) for name in names)
        distinct = words[:1] if all(it == words[0] for it in words) else words
        losses = []
        for weights in candidates:
            encoders = (StoredEncoder(plain, weights, it, poolings) for it in distinct)
            blocks, *blind = (encode_training(run, training, it) for it in encoders)
            held_out = zip(training.held_out(run.seed), blind or repeat(blocks), strict=False)
            losses.append(_JUDGE.fit(blocks, training.labels, held_out).choice.log_loss)
        entry.write({}, losses=losses)
    return candidates[int(np.argmin(entry.fact("losses")))]

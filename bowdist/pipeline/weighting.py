"""Stage: how much the middle of an image should count, chosen on plain histograms."""

from collections.abc import Mapping

import numpy as np

from bowdist.classify.classifier import Svm
from bowdist.classify.validation import Fold, hold_out, try_costs
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.plain import Plain
from bowdist.encoding.pooling import Pooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.histograms import encode_training
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet
from bowdist.store.folder import Folder

_JUDGE = Svm(costs=(3.0,))


def choose_weights(run: Run, training: ShardSet, words: Mapping[str, Folder]) -> PatchWeights:
    candidates = run.recipe.patch_weights
    if len(candidates) == 1:
        return candidates[0]
    plain = Plain(codebooks=run.recipe.encoding.codebooks)
    sources = [words[name].name for name in plain.codebooks]
    entry = run.entry("weights", training.labelled_fingerprint, sources, candidates, run.seed)
    if not entry.is_complete():
        whole = np.ones((1, 1), np.float32)
        poolings = tuple(
            Pooling.uncompressed(whole, run.recipe.words[it]) for it in plain.codebooks
        )
        encoders = [Encoder(plain, weights, poolings) for weights in candidates]
        masks = hold_out(training.labels, training.lots(run.seed))
        losses = []
        for vectors in encode_training(run, training, words, encoders):
            grams = _JUDGE.compare(vectors, encoders[0].widths).grams
            folds = [Fold(mask, grams) for mask in masks]
            choice = try_costs(folds, training.labels, np.ones(len(grams)), _JUDGE.costs)
            losses.append(choice.log_loss)
        entry.write({}, losses=losses)
    return candidates[int(np.argmin(entry.fact("losses")))]

"""Stage: how much the middle and the background should count, chosen by cross-validation."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from bowdist.classify.classifier import Classification
from bowdist.encoding.plain import Plain
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.encoders import StoredEncoder, fit_encoders, fixed_pooling
from bowdist.pipeline.histograms import encode_training, store_histograms
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet, Words
from bowdist.pipeline.wide import gather_blocks

_JUDGE = Classification(fusion="equal", costs=(3.0,))


def choose_weights(run: Run, training: ShardSet, words: Sequence[Words]) -> PatchWeights:
    """`words` are those of the final codebooks, and then of any that are blind to each fold."""
    recipe, candidates = run.recipe, run.recipe.patch_weights
    if len(candidates) == 1:
        return candidates[0]
    sources = [words[0][name].name for name in _encoded_codebooks(run)]
    judged = sources, recipe.encoding if recipe.takes_residuals else None
    entry = run.entry("weights", training.labelled_fingerprint, judged, candidates, run.seed)
    if not entry.is_complete():
        judge = _judge_residuals if recipe.takes_residuals else _judge_histograms
        entry.write({}, losses=[judge(run, training, words, weights) for weights in candidates])
    return candidates[int(np.argmin(entry.fact("losses")))]


def _judge_histograms(
    run: Run, training: ShardSet, words: Sequence[Words], weights: PatchWeights
) -> float:
    plain = Plain(codebooks=_encoded_codebooks(run))
    poolings = tuple(fixed_pooling(run.recipe, plain, words[0], it) for it in plain.codebooks)
    distinct = words[:1] if all(it == words[0] for it in words) else words
    encoders = (StoredEncoder(plain, weights, it, poolings) for it in distinct)
    blocks, *blind = (encode_training(run, training, it) for it in encoders)
    held_out = zip(training.held_out(run.seed), blind or repeat(blocks), strict=False)
    return _JUDGE.cross_validate(blocks, training.labels, held_out).log_loss


def _judge_residuals(
    run: Run, training: ShardSet, words: Sequence[Words], weights: PatchWeights
) -> float:
    """These are costly, so the recipe's own vectors are stored: the winner's are the final ones."""
    (encoder,) = fit_encoders(run, [training], words, weights)
    folder = store_histograms(run, training.shards, encoder)
    blocks = gather_blocks(run, training, folder)
    held_out = zip(training.held_out(run.seed), repeat(blocks), strict=False)
    return _JUDGE.cross_validate(blocks, training.labels, held_out).log_loss


def _encoded_codebooks(run: Run) -> tuple[str, ...]:
    return tuple(sorted({*run.recipe.encoding.codebooks, *run.recipe.encoding.plain}))

"""Stage, beside the classifier's: the sample of sketches by which a model tells unknown images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bowdist.arrays import Array
from bowdist.classify.familiarity import SAMPLE, Familiarity, sketch
from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.pipeline.run import Descriptors, Run, Vectors, Words, sketches_of
from bowdist.pipeline.samples import groups_of, rows_with_fold
from bowdist.pipeline.stages.histograms import gather_vectors


def start_familiarity(
    run: Run, training: ImageTable, vectors: Vectors, words: Words, encoder: Encoder
) -> Any:
    """Return the future of a `Familiarity`. The words and the encoder have not seen the first fold.

    Blocks that were learned from labels draw the training images closer together than new ones. If
    there are no others, the distances to expect are those of that fold, by its own encoder.
    """
    sample, blocks = training[rows_with_fold(training, SAMPLE)], run.recipe.sketched_blocks
    by_fold = None
    if run.recipe.blocks(classes=2)[blocks[0]].uses_labels:
        by_fold = sketch(gather_vectors(run, sample, words, encoder))
    return run.cluster.submit(_fit, sample, run.descriptors, vectors, blocks, by_fold)


def _fit(
    sample: ImageTable,
    descriptors: Descriptors,
    vectors: Vectors,
    blocks: Sequence[int],
    by_fold: Array | None,
) -> Familiarity:
    groups, held_out = groups_of(sample), sample.column("fold") == 0
    blanks = np.bincount(sample.labels, descriptors.are_blank(sample) - 0.5)
    familiarity = Familiarity.fit(blocks, sketches_of(sample, vectors, blocks), groups)
    familiarity = replace(familiarity, expects_blanks=bool(blanks.max() > 0))
    if by_fold is None or not held_out.any():
        return familiarity
    others = Familiarity.fit(blocks, by_fold[~held_out], groups[~held_out])
    return replace(familiarity, held_out=np.sort(others.distances(by_fold[held_out])))

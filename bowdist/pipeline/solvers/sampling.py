"""Drawing codebooks' samples from the training images' stored descriptors."""

from collections.abc import Mapping, Sequence

import numpy as np

from bowdist.codebook.sample import Sample
from bowdist.codebook.spec import CodebookSpec
from bowdist.corpus.table import ImageTable
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Descriptors, cues_of

type Samples = Mapping[str, Sample]  # by codebook


def take(samples: Samples, name: str, share: float) -> Sample:
    return samples[name].between(0, share)


def draw_samples(
    images: ImageTable,
    descriptors: Descriptors,
    specs: Mapping[str, CodebookSpec],
    weights: Sequence[Mapping[str, PatchWeights]],
    counts: Mapping[str, int],
) -> dict[str, Sample]:
    """Draw each image's share of each codebook's sample, favouring the patches that count most.

    `counts` are, by codebook, the numbers of descriptors of all the images that are sampled.
    """
    cues = cues_of(specs.values())
    drawn: dict[str, list[Sample]] = {name: [] for name in specs}
    for rank, label, by_set in zip(
        images.column("rank"), images.labels, descriptors.read(images, cues), strict=True
    ):
        for features, own in by_set.items():
            random = np.random.default_rng(rank)
            patches, rounding = len(own), random.random()
            # The winners of an exponential race are a weighted draw without replacement.
            pace = np.sum([it[features](own.positions) for it in weights], axis=0)
            ranked = np.argsort(-pace / random.exponential(size=patches))
            ranks, labels = random.random(patches), np.full(patches, label)
            for name, spec in specs.items():
                if spec.features == features:
                    rows = ranked[: int(patches * spec.sample_size / counts[name] + rounding)]
                    drawn[name].append(Sample(spec.join(own[rows]), labels[rows], ranks[rows]))
    return {name: Sample.merge(parts) for name, parts in drawn.items()}

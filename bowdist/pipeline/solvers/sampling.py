"""The sample of training descriptors that a codebook is learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook.spec import CodebookSpec
from bowdist.corpus.table import ImageTable
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Descriptors, cues_of


@dataclass(frozen=True)
class Sample:
    """Descriptors and their images' classes, in the order of random ranks from 0 to 1."""

    descriptors: Bytes
    labels: Integers
    ranks: Floats

    @classmethod
    def merge(cls, parts: Sequence[Sample]) -> Sample:
        columns = [(part.descriptors, part.labels, part.ranks) for part in parts]
        descriptors, labels, ranks = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(ranks)
        return cls(descriptors[order], labels[order], ranks[order])

    def between(self, low: float, high: float) -> Sample:
        rows = slice(*np.searchsorted(self.ranks, (low, high)))
        return Sample(self.descriptors[rows], self.labels[rows], self.ranks[rows])


Samples = Mapping[str, Sample]  # by codebook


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

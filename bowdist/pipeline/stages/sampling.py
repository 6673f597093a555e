"""The sample of training descriptors that a codebook is learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.shards.shard_set import Group
from bowdist.store.fingerprints import lot_of


@dataclass(frozen=True)
class Sample:
    """Descriptors and their images' classes, in the order of random lots from 0 to 1."""

    descriptors: Bytes
    labels: Integers
    lots: Floats

    @classmethod
    def merge(cls, parts: Sequence[Sample]) -> Sample:
        columns = [(part.descriptors, part.labels, part.lots) for part in parts]
        descriptors, labels, lots = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(lots)
        return cls(descriptors[order], labels[order], lots[order])

    def between(self, low: float, high: float) -> Sample:
        rows = slice(*np.searchsorted(self.lots, (low, high)))
        return Sample(self.descriptors[rows], self.labels[rows], self.lots[rows])


Samples = Mapping[str, Sample]  # by codebook


def take(samples: Samples, name: str, share: float) -> Sample:
    return samples[name].between(0, share)


def draw_samples(
    group: Group,
    classes: Sequence[str],
    specs: Mapping[str, CodebookSpec],
    weights: Sequence[PatchWeights],
    descriptors: int,
    seed: int,
) -> dict[str, Sample]:
    """From each image its share of all `descriptors`, favouring the patches that count most."""
    cues = {cue for spec in specs.values() for cue in spec.cues}
    drawn: dict[str, list[Sample]] = {name: [] for name in specs}
    for shard in group.shards:
        for image, own in zip(shard.images, shard.patches(cues), strict=True):
            random = np.random.default_rng(lot_of(image, seed))
            patches, rounding = len(own), random.random()
            # The winners of an exponential race are a weighted draw without replacement.
            pace = np.sum([weigh(own.positions) for weigh in weights], axis=0)
            ranked = np.argsort(-pace / random.exponential(size=patches))
            label = classes.index(image.label) if image.label else 0
            lots, labels = random.random(patches), np.full(patches, label)
            for name, spec in specs.items():
                rows = ranked[: int(patches * spec.sample_size / descriptors + rounding)]
                drawn[name].append(Sample(spec.join(own[rows]), labels[rows], lots[rows]))
    return {name: Sample.merge(parts) for name, parts in drawn.items()}

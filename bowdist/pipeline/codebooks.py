"""Stage: k-means on a sample of the training descriptors, which stays on the workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.codebook import kmeans
from bowdist.codebook.vocabulary import Vocabulary
from bowdist.encoding.weighting import PatchWeights
from bowdist.errors import InputError
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import POSITIONS, Group, ShardSet, deal
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import lot_of

CENTRES = "centres"

_CANDIDATES_PER_WORD = 20
_USUAL_PASSES = 12  # for the estimate of the time left


@dataclass(frozen=True)
class Sample:
    """One worker's descriptors for one codebook, in the order of their lots, from 0 to 1."""

    descriptors: Bytes
    lots: Floats

    def between(self, low: float, high: float) -> slice:
        return slice(*np.searchsorted(self.lots, (low, high)))


def learn_codebooks(run: Run, training: ShardSet) -> dict[str, Entry]:
    recipe = run.recipe
    inputs = training.fingerprint, recipe.features, recipe.weighting, run.seed
    entries = {
        name: run.entry("codebooks", it, *inputs) for name, it in recipe.vocabularies.items()
    }
    wanted = {name: recipe.vocabularies[name] for name in run.pending(entries)}
    if not wanted:
        return entries
    if (words := max(it.words for it in wanted.values())) > training.descriptors:
        raise InputError(
            f"the training images have {training.descriptors:,} descriptors, "
            f"fewer than the {words:,} words of the codebook: use fewer words or more images"
        )

    slots = run.cluster.slots()
    arguments = wanted, recipe.patch_weights, training.descriptors, run.seed
    parts = [
        run.cluster.submit(draw_samples, group, *arguments, near=slot)
        for group, slot in zip(deal(training.shards, len(slots)), slots, strict=False)
    ]
    run.reporter.expect(_USUAL_PASSES * len(wanted), "passes")
    for name, vocabulary in wanted.items():
        share = (
            _CANDIDATES_PER_WORD * vocabulary.words / _sample_size(vocabulary, training.descriptors)
        )
        passes = _cluster(run, parts, name, vocabulary.words, share)
        entries[name].write(
            {CENTRES: passes[-1].centres}, distortions=[it.distortion for it in passes]
        )
    return entries


def _cluster(run: Run, parts: list[Any], name: str, words: int, share: float) -> list[kmeans.Pass]:
    cluster = run.cluster

    def total_batch(centres: Bytes, batch: int) -> kmeans.Totals:
        futures = [cluster.submit(total_part, part, name, centres, batch) for part in parts]
        first, *others = cluster.client.gather(futures)
        totals: kmeans.Totals = sum(others, first)
        return totals

    candidates = [cluster.submit(take_candidates, part, name, share) for part in parts]
    seeds = cluster.submit(seed_from, candidates, words, run.seed).result()
    passes = []
    for latest in kmeans.refine_centres(seeds, total_batch, np.random.default_rng(run.seed)):
        passes.append(latest)
        run.reporter.expect(int(len(passes) >= _USUAL_PASSES), "passes")
        run.reporter.advance(1)
    return passes


def _sample_size(vocabulary: Vocabulary, descriptors: int) -> int:
    return min(vocabulary.sample_size, descriptors)


def draw_samples(
    group: Group,
    vocabularies: Mapping[str, Vocabulary],
    weights: Sequence[PatchWeights],
    descriptors: int,
    seed: int,
) -> dict[str, Sample]:
    """From each image its share of the sample, favouring the patches that will count most."""
    cues = {cue for vocabulary in vocabularies.values() for cue in vocabulary.cues}
    drawn: dict[str, list[tuple[Bytes, Floats]]] = {name: [] for name in vocabularies}
    for shard in group.shards:
        arrays = {name: shard.entry.read(name) for name in (POSITIONS, *cues)}
        for image, own in zip(shard.images, shard.cut(arrays), strict=True):
            random = np.random.default_rng(lot_of(image, seed))
            patches, rounding = len(own[POSITIONS]), random.random()
            # The winners of an exponential race are a weighted draw without replacement.
            speeds = sum(weigh(own[POSITIONS]) for weigh in weights) / random.exponential(
                size=patches
            )
            lots = random.random(patches)
            for name, vocabulary in vocabularies.items():
                count = int(
                    patches * _sample_size(vocabulary, descriptors) / descriptors + rounding
                )
                if count:
                    rows = np.argpartition(-speeds, count - 1)[:count]
                    joined = vocabulary.join({cue: own[cue][rows] for cue in vocabulary.cues})
                    drawn[name].append((joined, lots[rows]))
    return {name: _merge(drawn[name], it.width) for name, it in vocabularies.items()}


def _merge(pieces: Sequence[tuple[Bytes, Floats]], width: int) -> Sample:
    descriptors = np.concatenate([np.empty((0, width), np.uint8), *(rows for rows, _ in pieces)])
    lots = np.concatenate([[], *(lots for _, lots in pieces)])
    order = np.argsort(lots)
    return Sample(descriptors[order], lots[order])


def take_candidates(samples: dict[str, Sample], name: str, share: float) -> tuple[Bytes, Floats]:
    rows = samples[name].between(0, share)
    return samples[name].descriptors[rows], samples[name].lots[rows]


def seed_from(candidates: list[tuple[Bytes, Floats]], words: int, seed: int) -> Bytes:
    merged = _merge(candidates, candidates[0][0].shape[1])
    return kmeans.seed_centres(merged.descriptors, words, np.random.default_rng(seed))


def total_part(samples: dict[str, Sample], name: str, centres: Bytes, batch: int) -> kmeans.Totals:
    rows = samples[name].between(batch / kmeans.BATCHES, (batch + 1) / kmeans.BATCHES)
    return kmeans.total_by_word(centres, samples[name].descriptors[rows])

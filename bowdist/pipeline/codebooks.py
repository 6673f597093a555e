"""Stage: codebooks, from a sample of the training descriptors that stays on the workers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.codebook import kmeans
from bowdist.codebook.em import Em
from bowdist.codebook.forest import Forest
from bowdist.codebook.incremental import BATCHES, Refinement
from bowdist.codebook.mixture import Basis, Gaussians, Moments, scatter
from bowdist.codebook.vocabulary import Quantiser, Vocabulary
from bowdist.errors import InputError
from bowdist.model.model import Model
from bowdist.pipeline.run import Run
from bowdist.pipeline.sampling import Sample, draw_samples
from bowdist.pipeline.shard_set import ShardSet, deal
from bowdist.store.entry import Entry

_CANDIDATES_PER_WORD = 20
_MOST_PARTS = 32  # of a sample; every step brings each one's sums to the driver
_USUAL_PASSES = 8  # for the estimate of the time left

Samples = Mapping[str, Sample]


def learn_codebooks(
    run: Run, fits: Sequence[ShardSet], kept: Model | None = None
) -> list[dict[str, Entry]]:
    """The codebooks for each of `fits`. One that uses no labels is the first's, and serves all."""
    training, vocabularies = fits[0], run.recipe.vocabularies
    for name, vocabulary in vocabularies.items():
        if vocabulary.words > training.descriptors:
            raise InputError(
                f"the training images have {training.descriptors:,} descriptors, fewer than the "
                f"{vocabulary.words:,} words of a codebook: lower codebooks.{name}.words"
            )
    forests = {name: it for name, it in vocabularies.items() if it.uses_labels}
    if kept:
        final = {name: _store(run, it) for name, it in kept.quantisers.items()}
    else:
        final = _learn(run, training, {k: it for k, it in vocabularies.items() if k not in forests})
        final |= _learn(run, training, forests)
    return [final, *(final | _learn(run, images, forests) for images in fits[1:])]


def load_quantisers(codebooks: Mapping[str, Entry]) -> dict[str, Quantiser]:
    return {name: entry.load(Quantiser) for name, entry in codebooks.items()}


def _store(run: Run, quantiser: Quantiser) -> Entry:
    entry = run.entry("codebooks", quantiser)
    if run.pending({None: entry}):
        entry.save(quantiser)
    return entry


def _learn(run: Run, images: ShardSet, vocabularies: Mapping[str, Vocabulary]) -> dict[str, Entry]:
    """They are either all forests, or none."""
    cluster, weights = run.cluster, run.recipe.patch_weights
    entries = {}
    for name, vocabulary in vocabularies.items():
        source = images.labelled_fingerprint if vocabulary.uses_labels else images.fingerprint
        inputs = source, run.extractor.inputs, weights, run.seed
        entries[name] = run.entry("codebooks", vocabulary, inputs)
    wanted = {name: vocabularies[name] for name in run.pending(entries)}
    if not wanted:
        return entries

    arguments = images.classes, wanted, weights, images.descriptors, run.seed
    groups = deal(images.shards, min(cluster.slots(), _MOST_PARTS))
    parts = [cluster.submit(draw_samples, group, *arguments) for group in groups]
    if any(vocabulary.uses_labels for vocabulary in wanted.values()):
        forests = [
            cluster.submit(grow_forest, _take(run, parts, name, 1), it, run.seed, entries[name])
            for name, it in wanted.items()
        ]
        cluster.wait(forests, [1] * len(forests), "forests")
        return entries
    for name, result in _refine(run, parts, wanted, images.descriptors):
        quantiser = Quantiser(wanted[name], result.model)
        entries[name].save(quantiser, distortions=result.distortions)
    return entries


def _refine(
    run: Run, parts: list[Any], vocabularies: Mapping[str, Vocabulary], descriptors: int
) -> Iterator[tuple[str, Refinement[Any, Any]]]:
    """Yield each codebook as it converges. They step together, to share the round trips."""
    cluster, seeds = run.cluster, {}
    for name, it in vocabularies.items():
        share = _CANDIDATES_PER_WORD * it.words / min(it.sample_size, descriptors)
        seeds[name] = cluster.submit(seed_from, _take(run, parts, name, share), it.words, run.seed)
    run.cluster.reporter.expect(_USUAL_PASSES, "passes")
    active = {name: _start(run, parts, name, vocabularies[name], it) for name, it in seeds.items()}
    passes = 0
    while active:
        for batch in range(BATCHES):
            models = {name: it.model for name, it in active.items()}
            futures = [cluster.submit(total_part, part, models, batch) for part in parts]
            totals = cluster.gather(futures)
            for name, state in active.items():
                state.step(batch, [part[name] for part in totals])
        yield from ((name, it) for name, it in active.items() if it.has_converged)
        active = {name: it for name, it in active.items() if not it.has_converged}
        passes += 1
        run.cluster.reporter.expect(int(bool(active) and passes >= _USUAL_PASSES), "passes")
        run.cluster.reporter.advance(1)


def _start(
    run: Run, parts: list[Any], name: str, vocabulary: Vocabulary, seeds: Any
) -> Refinement[Any, Any]:
    random = np.random.default_rng(run.seed)
    if vocabulary.residuals is None:
        return kmeans.KMeans(kmeans.Centres(run.cluster.gather(seeds)), random)
    scatters = run.cluster.gather([run.cluster.submit(scatter_part, it, name) for it in parts])
    basis = Basis.of_scatter(np.sum(scatters, axis=0), vocabulary.dimensions)
    return Em(basis, run.cluster.gather(seeds), vocabulary.residuals == "vlad", random)


def _take(run: Run, parts: list[Any], name: str, share: float) -> list[Any]:
    return [run.cluster.submit(take, part, name, share) for part in parts]


def take(samples: Samples, name: str, share: float) -> Sample:
    return samples[name].between(0, share)


def seed_from(parts: Sequence[Sample], words: int, seed: int) -> Bytes:
    return kmeans.seed_centres(Sample.merge(parts).descriptors, words, np.random.default_rng(seed))


def scatter_part(samples: Samples, name: str) -> Floats:
    return scatter(samples[name].descriptors)


def total_part(
    samples: Samples, models: Mapping[str, kmeans.Centres | Gaussians], batch: int
) -> dict[str, kmeans.Totals | Moments]:
    lots = batch / BATCHES, (batch + 1) / BATCHES
    return {name: it.total(samples[name].between(*lots).descriptors) for name, it in models.items()}


def grow_forest(parts: Sequence[Sample], vocabulary: Vocabulary, seed: int, entry: Entry) -> None:
    sample, trees = Sample.merge(parts), vocabulary.trees or 1
    forest = Forest.grow(sample.descriptors, sample.labels, trees, vocabulary.words, seed)
    entry.save(Quantiser(vocabulary, forest))

"""k-means and EM on a sample whose parts stay on the workers. The driver adds their sums."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook import kmeans, shortlists
from bowdist.codebook.em import Em
from bowdist.codebook.incremental import BATCHES, Refinement
from bowdist.codebook.mixture import Basis, Gaussians, Moments, scatter
from bowdist.codebook.sample import Sample
from bowdist.codebook.spec import CodebookSpec
from bowdist.pipeline.solvers.sampling import Samples, take
from bowdist.runtime.cluster import Cluster

_CANDIDATES_PER_WORD = 20
_LEARNING_RECALL = 0.995  # after the first pass; the words will still move
_USUAL_PASSES = 8  # for the estimate of the time left


def refine(
    cluster: Cluster,
    parts: list[Any],
    specs: Mapping[str, CodebookSpec],
    counts: Mapping[str, int],
    seed: int,
) -> Iterator[tuple[str, Any, list[float]]]:
    """Yield each codebook's name, quantiser and distortions as it converges.

    They step together, to share the round trips. `counts` are the descriptors sampled from.
    """
    seeds = {}
    for name, it in specs.items():
        share = _CANDIDATES_PER_WORD * it.words / min(it.sample_size, counts[name])
        candidates = cluster.submit_each(take, parts, name, share)
        seeds[name] = cluster.submit(seed_from, candidates, it.words, seed)
    cluster.reporter.expect(_USUAL_PASSES, "passes")
    active = {k: _start(cluster, parts, k, it, seeds[k], seed) for k, it in specs.items()}
    for name, state in active.items():
        state.enough_passes = specs[name].passes
    passes = 0
    while active:
        for batch in range(BATCHES):
            models = {name: it.model for name, it in active.items()}
            # Released any sooner, the last step's futures would make Dask hold these tasks back.
            futures = cluster.submit_each(total_part, parts, models, batch)
            totals = cluster.gather(futures)
            for name, state in active.items():
                state.step(batch, [part[name] for part in totals])
        for name, state in list(active.items()):
            spec = specs[name]
            if spec.has_shortlists(counts[name]) and (state.has_converged or not passes):
                recall = spec.recall if state.has_converged else max(spec.recall, _LEARNING_RECALL)
                state.model = _with_shortlists(cluster, parts, name, state.model, recall, seed)
            if state.has_converged:
                yield name, active.pop(name).model, state.distortions
        passes += 1
        cluster.reporter.expect(int(bool(active) and passes >= _USUAL_PASSES), "passes")
        cluster.reporter.advance(1)


def _start(
    cluster: Cluster, parts: list[Any], name: str, spec: CodebookSpec, seeds: Any, seed: int
) -> Refinement[Any, Any]:
    random = np.random.default_rng(seed)
    if spec.residuals is None:
        return kmeans.KMeans(kmeans.Centres(cluster.gather(seeds)), random)
    scatters = cluster.gather(cluster.submit_each(scatter_part, parts, name))
    basis = Basis.of_scatter(np.sum(scatters, axis=0), spec.dimensions)
    return Em(basis, cluster.gather(seeds), spec.residuals == "vlad", random)


def _with_shortlists(
    cluster: Cluster,
    parts: list[Any],
    name: str,
    quantiser: kmeans.Centres,
    recall: float,
    seed: int,
) -> kmeans.Centres:
    guides = shortlists.choose_guides(quantiser.centres, seed)
    counts = cluster.submit_each(count_part, parts, name, quantiser, guides)
    meetings = cluster.gather(cluster.reduce(sum, counts))
    return replace(
        quantiser, shortlists=shortlists.list_words(quantiser.centres, guides, meetings, recall)
    )


def seed_from(parts: Sequence[Sample], words: int, seed: int) -> Bytes:
    return kmeans.seed_centres(Sample.merge(parts).descriptors, words, np.random.default_rng(seed))


def scatter_part(samples: Samples, name: str) -> Floats:
    return scatter(samples[name].descriptors)


def total_part(
    samples: Samples, models: Mapping[str, kmeans.Centres | Gaussians], batch: int
) -> dict[str, kmeans.Totals | Moments]:
    ranks = batch / BATCHES, (batch + 1) / BATCHES
    return {
        name: it.total(samples[name].between(*ranks).descriptors) for name, it in models.items()
    }


def count_part(samples: Samples, name: str, quantiser: kmeans.Centres, guides: Bytes) -> Integers:
    return shortlists.count_meetings(quantiser, guides, samples[name].descriptors)

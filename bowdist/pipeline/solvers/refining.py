"""k-means and EM on a sample whose parts stay on the workers. The driver adds their sums."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.codebook import kmeans
from bowdist.codebook.basis import Basis, scatter
from bowdist.codebook.em import Em
from bowdist.codebook.incremental import BATCHES, Refinement
from bowdist.codebook.mixture import Gaussians, Moments
from bowdist.codebook.sample import Sample
from bowdist.codebook.spec import CodebookSpec
from bowdist.pipeline.solvers.sampling import Samples, take
from bowdist.runtime.cluster import Cluster

_CANDIDATES_PER_WORD, _SAMPLES_PER_CANDIDATE = 20, 4  # Seeding compares each with every word.
_LEARNING_RECALL = 0.995  # after the first pass; the words will still move
_USUAL_PASSES = 8  # for the estimate of the time left
_WORDS_PER_GAUSSIAN = 4  # that take as long to compare with, so that more guides pay

type Fitted = kmeans.Centres | Gaussians
type _State = Refinement[Any, Any]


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
    seeds, guides = {}, {}
    for name, it in specs.items():
        per_word = min(_CANDIDATES_PER_WORD, it.samples_per_word // _SAMPLES_PER_CANDIDATE)
        share = per_word * it.words / min(it.sample_size, counts[name])
        candidates = cluster.submit_each(take, parts, name, share)
        seeds[name] = cluster.submit(seed_from, candidates, it.words, seed)
        if it.residuals and it.has_shortlists(counts[name]):
            guides[name] = cluster.submit(guides_from, candidates, it.words, seed)
    cluster.reporter.expect(_USUAL_PASSES, "passes")
    active = {k: _start(cluster, parts, k, it, seeds[k], seed) for k, it in specs.items()}
    passes = 0
    while active:
        # Released any sooner, a step's futures would make Dask hold the next one's tasks back.
        for batch in range(BATCHES):
            _futures = _step(cluster, parts, active, batch)
        for name, state in list(active.items()):
            spec = specs[name]
            if spec.has_shortlists(counts[name]) and (state.has_converged or not passes):
                own = (
                    cluster.gather(guides[name])
                    if name in guides
                    else kmeans.choose_guides(state.model.centres, spec.words, seed)
                )
                _shortlist(cluster, parts, name, state, own, spec.recall)
            if state.has_converged:
                yield name, active.pop(name).model, state.distortions
        passes += 1
        cluster.reporter.expect(int(bool(active) and passes >= _USUAL_PASSES), "passes")
        cluster.reporter.advance(1)


def _start(
    cluster: Cluster, parts: list[Any], name: str, spec: CodebookSpec, seeds: Any, seed: int
) -> _State:
    random = np.random.default_rng(seed)
    state: _State
    if spec.residuals is None:
        state = kmeans.KMeans(kmeans.Centres(cluster.gather(seeds)), random)
    else:
        scatters = cluster.gather(cluster.submit_each(scatter_part, parts, name))
        basis = Basis.of_scatter(np.sum(scatters, axis=0), spec.dimensions)
        state = Em(basis, cluster.gather(seeds), spec.residuals == "vlad", random)
    state.enough_passes = spec.passes
    return state


def _step(
    cluster: Cluster, parts: list[Any], states: Mapping[str, _State], batch: int
) -> list[Any]:
    models = {name: it.model for name, it in states.items()}
    totals = cluster.gather(futures := cluster.submit_each(total_part, parts, models, batch))
    for name, state in states.items():
        state.step(batch, [part[name] for part in totals])
    return futures


def _shortlist(
    cluster: Cluster, parts: list[Any], name: str, state: _State, guides: Bytes, recall: float
) -> None:
    meetings = cluster.submit_each(count_part, parts, name, state.model, guides)
    total = cluster.gather(cluster.reduce(sum, meetings))
    recall = recall if state.has_converged else max(recall, _LEARNING_RECALL)
    state.model = state.model.shortlisted(guides, total, recall)


def guides_from(parts: Sequence[Sample], words: int, seed: int) -> Bytes:
    return kmeans.choose_guides(Sample.merge(parts).descriptors, _WORDS_PER_GAUSSIAN * words, seed)


def seed_from(parts: Sequence[Sample], words: int, seed: int) -> Bytes:
    return kmeans.seed_centres(Sample.merge(parts).descriptors, words, np.random.default_rng(seed))


def scatter_part(samples: Samples, name: str) -> Floats:
    return scatter(samples[name].descriptors)


def total_part(
    samples: Samples, models: Mapping[str, Fitted], batch: int
) -> dict[str, kmeans.Totals | Moments]:
    ranks = batch / BATCHES, (batch + 1) / BATCHES
    return {
        name: it.total(samples[name].between(*ranks).descriptors) for name, it in models.items()
    }


def count_part(samples: Samples, name: str, model: Fitted, guides: Bytes) -> Array:
    return model.meetings(guides, samples[name].descriptors)

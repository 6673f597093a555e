"""Learning a codebook, to the same held-out distortion as bowdist's, beside other k-means.

Each way of running a peer gets the fewest passes that bring it within half a percent.
"""

import argparse
import time
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import cv2
import dask.array
import dask_ml.cluster
import numpy as np
from distributed import Client, wait
from sklearn.cluster import KMeans, MiniBatchKMeans
from superkmeans import SuperKMeans

from benchmarks.measuring import best_seconds, describe_blas, describe_machine, print_table
from benchmarks.peers.blocked_numpy import nearest
from benchmarks.peers.opencv_contrib import BOWKMeansTrainer
from benchmarks.peers.tuned_faiss import faiss
from bowdist.arrays import Bytes, Floats
from bowdist.codebook.kmeans import Centres
from bowdist.codebook.sample import Sample
from bowdist.codebook.spec import CodebookSpec
from bowdist.corpus.reading import FileContent
from bowdist.corpus.source import read_corpus
from bowdist.features.cues.sift import dense_sift
from bowdist.features.feature_set import Decoding
from bowdist.features.scaling import to_gray
from bowdist.pipeline.solvers.refining import refine
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.local_cluster import local_cluster
from bowdist.runtime.progress import Reporter
from bowdist.simd.jit import THREADS

WORDS, SAMPLE, HELD_OUT, IMAGES = 1000, 250_000, 50_000, 600
ROUNDS, QUICK_SECONDS = 4, 5  # The best round counts; a slower peer has one.
MARGIN = 1.005
PASSES = range(2, 33)

Peer = Callable[[Floats, int], Floats]  # from the sample and a number of passes to the centres


def super_kmeans(rows: Floats, passes: int, **options: object) -> Floats:
    fixed = {"sampling_fraction": 1.0, "early_termination": False}
    kmeans = SuperKMeans(
        WORDS, rows.shape[1], iters=passes, iters_refinement=passes - 2, **fixed, **options
    )
    return np.asarray(kmeans.train(rows))


def faiss_kmeans(rows: Floats, passes: int) -> Floats:
    kmeans = faiss.Kmeans(rows.shape[1], WORDS, niter=passes)
    kmeans.train(rows)
    return np.asarray(kmeans.centroids)


def lloyd(rows: Floats, passes: int) -> Floats:
    kmeans = KMeans(WORDS, init="random", n_init=1, max_iter=passes, random_state=0)
    return np.asarray(kmeans.fit(rows).cluster_centers_)


def mini_batches(rows: Floats, passes: int) -> Floats:
    fixed = {"max_no_improvement": None, "compute_labels": False, "reassignment_ratio": 0}
    kmeans = MiniBatchKMeans(WORDS, batch_size=4096, max_iter=passes, random_state=0, **fixed)
    return np.asarray(kmeans.fit(rows).cluster_centers_)


def opencv(rows: Floats, passes: int) -> Floats:
    criteria = cv2.TERM_CRITERIA_COUNT, passes, 0
    return np.asarray(BOWKMeansTrainer(WORDS, criteria, 1, cv2.KMEANS_PP_CENTERS).cluster(rows))


def dask_kmeans(spread: dask.array.Array, rows: Floats, passes: int) -> Floats:
    """Seeded at random: its own k-means|| takes longer than all its passes."""
    with warnings.catch_warnings(action="ignore"):
        kmeans = dask_ml.cluster.KMeans(WORDS, init=rows[:WORDS], max_iter=passes)
        return np.asarray(kmeans.fit(spread).cluster_centers_)


def draw(source: Path) -> tuple[Bytes, Bytes]:
    """The sample, and descriptors of other images."""
    random, images = np.random.default_rng(0), list(read_corpus(str(source)).usable)
    pixels = (
        FileContent.read(images[it]).decode(Decoding(1024)).rgb
        for it in random.permutation(len(images))[:IMAGES]
    )
    rows = np.concatenate([dense_sift(to_gray(it), 2, root=False)[::3] for it in pixels])
    sample, held_out = np.split(rows, [len(rows) * 2 // 3])
    random.shuffle(sample)
    random.shuffle(held_out)
    return sample[:SAMPLE], held_out[:HELD_OUT]


def time_ours(address: str, sample: Bytes) -> tuple[float, Floats]:
    """From a sample that is on the workers, as a run leaves it."""
    whole = Sample(sample, np.zeros(len(sample), int), np.arange(len(sample)) / len(sample))
    specs = {"": CodebookSpec(cues={"sift": 1}, words=WORDS)}
    with DaskCluster(None, address, Reporter(quiet=True)) as cluster:
        dealt = (
            [it[first::THREADS].copy() for it in vars(whole).values()] for first in range(THREADS)
        )
        parts = [cluster.share({"": Sample(*it)}) for it in dealt]
        rules: list[Centres] = []

        def learn() -> None:
            rules.extend(
                it for _, it, _ in refine(cluster, parts, specs, {"": len(sample)}, seed=0)
            )

        (seconds,) = best_seconds(learn, rounds=ROUNDS)
    return seconds, rules[-1].centres.astype(np.float32)


def time_peer(
    learn: Callable[[int], Floats], distortion: Callable[[Floats], float], target: float
) -> tuple[int, float, float]:
    """Its passes, its distortion as a share of the target, and its seconds."""

    @cache
    def trial(passes: int) -> tuple[float, float]:
        start = time.perf_counter()
        centres = learn(passes)
        seconds = time.perf_counter() - start
        return distortion(centres) / target, seconds

    passes = PASSES[bisect_left(PASSES[:-1], True, key=lambda it: trial(it)[0] <= MARGIN)]
    share, seconds = trial(passes)
    if seconds < QUICK_SECONDS:
        seconds = min(seconds, *best_seconds(partial(learn, passes), rounds=ROUNDS - 1))
    return passes, share, seconds


def list_peers(spread: dask.array.Array) -> dict[str, Peer]:
    return {
        "SuperKMeans": partial(super_kmeans, hierarchical=False),
        "SuperKMeans, 8-bit": partial(super_kmeans, hierarchical=False, quantizer="sq8"),
        "SuperKMeans, hierarchical": partial(super_kmeans, hierarchical=True),
        "SuperKMeans, hierarchical, 8-bit": partial(
            super_kmeans, hierarchical=True, quantizer="sq8"
        ),
        "faiss": faiss_kmeans,
        "scikit-learn": lloyd,
        "scikit-learn, mini-batch": mini_batches,
        "OpenCV, BOW classes": opencv,
        "dask-ml": partial(dask_kmeans, spread),
    }


def compete(
    address: str, sample: Bytes, held_out: Bytes, only: list[str] | None
) -> Iterator[list[str]]:
    rows, tests = sample.astype(np.float32), held_out.astype(np.float32)

    def distortion(centres: Floats) -> float:
        points = centres.astype(np.float32)
        return float(((tests - points[nearest(tests, points)]) ** 2).sum(axis=1).mean())

    ours, centres = time_ours(address, sample)
    target = distortion(centres)
    yield ["bowdist, on Dask", "", "1.000", f"{ours:.2f}", "1.0"]
    with Client(address):
        with warnings.catch_warnings(action="ignore"):  # of a large graph
            spread = dask.array.from_array(rows, chunks=(len(rows) // 16, -1)).persist()
        wait(spread)
        for name, peer in list_peers(spread).items():
            if not only or name.split(",")[0] in only:
                passes, share, seconds = time_peer(partial(peer, rows), distortion, target)
                yield [name, str(passes), f"{share:.3f}", f"{seconds:.2f}", f"{seconds / ours:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--only", action="append", help="a peer's name")
    arguments = parser.parse_args()
    print(f"{describe_machine()}\n{describe_blas()}\n")
    with local_cluster(THREADS) as cluster:
        rows = compete(cluster.scheduler_address, *draw(arguments.source), arguments.only)
        print_table(["k-means", "passes", "distortion", "seconds", "over bowdist's"], rows)


if __name__ == "__main__":
    main()

"""bowdist beside public code, in one run: three kernels on one core, and the whole `bow` job."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.measuring import best_seconds, describe_machine, print_table, run_module, train
from benchmarks.peers.vlfeat import DenseSift, fisher_vector
from bowdist.arrays import Bytes, Floats
from bowdist.codebook.mixture import Basis, Mixture, scatter
from bowdist.codebook.nearest import Codebook
from bowdist.corpus.source import read_corpus
from bowdist.encoding.residuals import gradients, normalise
from bowdist.features.sift import dense_sift

IMAGES = 20
WORDS = 1000
GAUSSIANS, DIMENSIONS = 128, 64


def compare_kernels(source: Path) -> Iterator[list[str]]:
    images = read_corpus(str(source)).images
    chosen = images[:: max(1, len(images) // IMAGES)]
    grays = [np.asarray(cv2.imread(it.address, cv2.IMREAD_GRAYSCALE), np.uint8) for it in chosen]
    # The peers get their filters and their float32 input ready-made.
    filters = [(DenseSift(*gray.shape), gray.astype(np.float32)) for gray in grays]
    descriptors = [dense_sift(gray, 2, root=False) for gray in grays]
    floats = [rows.astype(np.float32) for rows in descriptors]
    kmeans = MiniBatchKMeans(WORDS, random_state=0).fit(np.concatenate(floats))
    kmeans._n_threads = 1  # `predict` keeps the count from `fit`, whatever the limit is then.
    codebook = Codebook(np.rint(kmeans.cluster_centers_).astype(np.uint8))

    contests = {
        ("dense SIFT, an image", "VLFeat, flat window"): (
            lambda: [sift(gray) for sift, gray in filters],
            lambda: [dense_sift(gray, 2, root=False) for gray in grays],
        ),
        (f"nearest of {WORDS:,} words, an image", "scikit-learn `predict`"): (
            lambda: [kmeans.predict(rows) for rows in floats],
            lambda: [codebook.nearest(rows) for rows in descriptors],
        ),
        (f"Fisher vector, {GAUSSIANS} Gaussians, an image", "VLFeat"): _fisher_works(descriptors),
    }
    for names, works in contests.items():
        with threadpool_limits(1):
            theirs, ours = (1000 * seconds / len(grays) for seconds in best_seconds(*works))
        yield [*names, f"{theirs:.1f} ms", f"{ours:.2f} ms", f"{theirs / ours:.1f}"]


def _fisher_works(descriptors: list[Bytes]) -> tuple[Callable[[], object], Callable[[], object]]:
    basis = Basis.of_scatter(scatter(np.concatenate(descriptors)), DIMENSIONS)
    images = [basis(rows) for rows in descriptors]
    fit = GaussianMixture(GAUSSIANS, covariance_type="diag", reg_covar=4, tol=0.1, random_state=0)
    fit.fit(np.concatenate(images)[::3])
    arrays = [it.astype(np.float32) for it in (fit.weights_, fit.means_, fit.covariances_)]
    mixture = Mixture(*arrays)

    def encode(points: Floats) -> Floats:
        contexts, weights = np.zeros(len(points), np.uint16), np.ones(len(points), np.float32)
        return normalise(gradients(mixture, mixture.moments(points, contexts, weights, 1, False)))

    return lambda: [fisher_vector(it, *arrays) for it in images], lambda: list(map(encode, images))


def compare_pipelines(source: Path, seeds: int) -> list[str]:
    def run_ours(seed: int) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as out:
            process, metrics = train(source, Path(out), "--recipe", "bow", "--seed", seed)
        return process.seconds, metrics["mean_class_accuracy"]

    def run_theirs(seed: int) -> tuple[float, float]:
        seconds, output, *_ = run_module("benchmarks.peers.public_pipeline", source, seed)
        return seconds, float(output)

    run_ours(0)  # Compiles the kernels, and brings the images into memory for both.
    runs = [(run_theirs(seed), run_ours(seed)) for seed in range(seeds)]
    sides = [
        (min(seconds for seconds, _ in side), mean(accuracy for _, accuracy in side))
        for side in zip(*runs, strict=True)
    ]
    cells = [f"{seconds:.1f} s, {accuracy:.1%} right" for seconds, accuracy in sides]
    return [
        "`bow`, whole process",
        "the public pipeline",
        *cells,
        f"{sides[0][0] / sides[1][0]:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"{describe_machine()}; BLAS kernels: {', '.join(sorted(kernels))}\n")
    rows = [
        *compare_kernels(arguments.source),
        compare_pipelines(arguments.source, arguments.seeds),
    ]
    print_table(["work", "peer", "peer's", "bowdist's", "times as fast"], rows)


if __name__ == "__main__":
    main()

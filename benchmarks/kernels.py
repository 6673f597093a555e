"""Each kernel beside its peers, on descriptors of real images."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.feature
from joblib import parallel_config
from sklearn.cluster import MiniBatchKMeans
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.measuring import best_seconds, describe_blas, describe_machine, print_table
from benchmarks.peers import blocked_numpy, opencv_contrib
from benchmarks.peers.public_pipeline import COST, intersection_kernel
from benchmarks.peers.tuned_faiss import faiss
from benchmarks.peers.vlfeat import DenseSift, fisher_vector
from bowdist.arrays import Bytes, Integers
from bowdist.classify.svm import fit_machines
from bowdist.codebook.basis import Basis, scatter
from bowdist.codebook.kmeans import fit_centres, seed_centres
from bowdist.codebook.mixture import Gaussians, Mixture
from bowdist.codebook.nearest import WordFinder
from bowdist.corpus.images import ImageFile
from bowdist.corpus.reading import FileContent
from bowdist.corpus.source import read_corpus
from bowdist.encoding.base import Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.encoding.residuals import ResidualPooling
from bowdist.features.cues.color_names import default_table
from bowdist.features.cues.sift import dense_sift
from bowdist.features.feature_set import Decoding
from bowdist.features.lattice import LENGTH
from bowdist.features.scaling import to_gray
from bowdist.pairwise import intersections
from bowdist.reduction.ditc import cluster_bins
from bowdist.simd.jit import THREADS

IMAGES, WORDS, COLORS, CLUSTERS = 20, 1000, 500, 800
GAUSSIANS, DIMENSIONS = 128, 64

Work = Callable[[], object]


class Contest(NamedTuple):
    name: str
    ours: Work
    peers: Mapping[str, Work]
    repeats: int = 1  # of the named work, in one call
    threads: int = 1
    rounds: int = 3


class Material:
    """The peers get their filters and their float32 input ready-made."""

    def __init__(self, source: Path) -> None:
        corpus = read_corpus(str(source))
        self.training = [it for it in corpus.usable if it.split != "test"]
        self.labels = np.array([corpus.classes.index(str(it.label)) for it in self.training])
        self.pictures = list(map(_pixels, _spaced(self.training, IMAGES)))
        self.grays = list(map(to_gray, self.pictures))
        self.descriptors = [dense_sift(gray, 2, root=False) for gray in self.grays]

    @cached_property
    def bags(self) -> list[tuple[Integers, Integers]]:
        """The SIFT words and the color words of each training image."""
        describers = _shapes, _color_names
        random, pictures = np.random.default_rng(0), list(map(_pixels, _spaced(self.training, 200)))
        shapes, colors = (
            fit_centres(np.concatenate([describe(it)[::7] for it in pictures]), words, random)
            for describe, words in zip(describers, (WORDS, COLORS), strict=True)
        )
        return [
            (shapes.words(_shapes(rgb))[:, 0], colors.words(_color_names(rgb))[:, 0])
            for rgb in map(_pixels, self.training)
        ]


def sift(material: Material) -> Iterator[Contest]:
    grays, opencv = material.grays, cv2.SIFT.create()
    filters = [(DenseSift(*gray.shape), gray.astype(np.float32)) for gray in grays]
    grids = list(map(_grid, grays))
    peers = {
        "VLFeat, flat window": lambda: [describe(gray) for describe, gray in filters],
        "OpenCV": lambda: list(map(opencv.compute, grays, grids, strict=True)),
    }
    ours = partial(dense_sift, stride=2, root=False)
    yield Contest("dense SIFT, an image", lambda: list(map(ours, grays)), peers, len(grays))


def nearest(material: Material) -> Iterator[Contest]:
    every = np.concatenate(material.descriptors)
    for words, images in ((WORDS, material.descriptors), (16_000, material.descriptors[:2])):
        centres = seed_centres(every, words, np.random.default_rng(0))
        floats, points = [it.astype(np.float32) for it in images], centres.astype(np.float32)
        kmeans = MiniBatchKMeans(words, init=points, compute_labels=False).partial_fit(points)
        kmeans._n_threads = 1  # `predict` keeps the count from `fit`, whatever the limit is then.
        flat = faiss.IndexFlatL2(points.shape[1])
        flat.add(points)
        searches = {
            "blocked BLAS": partial(blocked_numpy.nearest, centres=points),
            "scikit-learn": kmeans.predict,
            "faiss": partial(flat.search, k=1),
        }
        yield Contest(
            f"nearest of {words:,} words, exact, an image",
            partial(_each, WordFinder(centres).nearest, images),
            {name: partial(_each, search, floats) for name, search in searches.items()},
            len(images),
        )


def bag(material: Material) -> Iterator[Contest]:
    grays, grids = material.grays, list(map(_grid, material.grays))
    centres = seed_centres(np.concatenate(material.descriptors), WORDS, np.random.default_rng(0))
    finder, peers = WordFinder(centres), dict[str, Work]()
    for name, matcher in (("exact", cv2.BFMatcher()), ("FLANN", cv2.FlannBasedMatcher())):
        extractor = opencv_contrib.BOWImgDescriptorExtractor(cv2.SIFT.create(), matcher)
        extractor.setVocabulary(centres * np.float32(512 / LENGTH))
        peers[f"OpenCV's BOW classes, {name}"] = partial(_each, extractor.compute, grays, grids)

    def histogram(gray: Bytes) -> Integers:
        return np.bincount(finder.nearest(dense_sift(gray, 2, root=False))[0], minlength=WORDS)

    yield Contest(
        "pixels to a histogram, an image", partial(_each, histogram, grays), peers, len(grays)
    )


def fisher(material: Material) -> Iterator[Contest]:
    basis = Basis.of_scatter(scatter(np.concatenate(material.descriptors)), DIMENSIONS)
    images = [basis(rows) for rows in material.descriptors]
    fit = GaussianMixture(GAUSSIANS, covariance_type="diag", reg_covar=4, tol=0.1, random_state=0)
    fit.fit(np.concatenate(images)[::3])
    arrays = [it.astype(np.float32) for it in (fit.weights_, fit.means_, fit.covariances_)]
    pooling = ResidualPooling(
        Gaussians(basis, Mixture(*arrays), False), np.ones((1, 1), "f4"), (1,)
    )

    def encode(rows: Bytes) -> object:
        """Unlike the peers, this also projects the descriptors."""
        return pooling(rows, np.zeros(len(rows), np.uint16), np.ones(len(rows), np.float32))

    peers: dict[str, Work] = {
        "VLFeat": lambda: [fisher_vector(it, *arrays) for it in images],
        "scikit-image": partial(_each, partial(skimage.feature.fisher_vector, gmm=fit), images),
    }
    name = f"Fisher vector, {GAUSSIANS} Gaussians, an image"
    yield Contest(name, partial(_each, encode, material.descriptors), peers, len(images))


def ditc(material: Material) -> Iterator[Contest]:
    labels, bags = material.labels, material.bags
    mass = np.array([np.bincount(colors, minlength=COLORS) / len(colors) for _, colors in bags])
    votes = (
        (label, words, colors, np.full(len(words), 1 / len(words)))
        for label, (words, colors) in zip(labels, bags, strict=True)
    )
    sums = ClassSums.of_images(votes, classes=labels.max() + 1, words=WORDS, contexts=COLORS)
    table = sums.by_bin(ColorLevel().membership(Evidence(mass, labels)))
    loss = cluster_bins(table, CLUSTERS).losses[-1]
    yield Contest(
        f"DITC, {len(table):,} bins by {table.shape[1]} classes to {CLUSTERS}",
        partial(cluster_bins, table, CLUSTERS),
        {"blocked NumPy, to the same loss": partial(blocked_numpy.ditc, table, CLUSTERS, loss)},
        threads=THREADS,
        rounds=1,
    )


def svm(material: Material) -> Iterator[Contest]:
    counts = np.array([np.bincount(words, minlength=WORDS) for words, _ in material.bags], "f4")
    vectors, labels = counts / counts.sum(axis=1, keepdims=True), material.labels
    machine = OneVsRestClassifier(SVC(C=COST, kernel="precomputed"), n_jobs=THREADS)

    def theirs() -> None:
        with parallel_config("threading"):
            machine.fit(intersection_kernel(vectors, vectors), labels)

    yield Contest(
        f"intersection kernel and SVM, {len(labels):,} images in {labels.max() + 1} classes",
        lambda: list(fit_machines(intersections(vectors, vectors), labels, [COST])),
        {"a compiled loop and `SVC`": theirs},
        threads=THREADS,
    )


CONTESTS = {it.__name__: it for it in (sift, nearest, bag, fisher, ditc, svm)}


def judge(contest: Contest) -> Iterator[list[str]]:
    cv2.setNumThreads(contest.threads)
    with threadpool_limits(contest.threads):
        seconds = best_seconds(contest.ours, *contest.peers.values(), rounds=contest.rounds)
    ours, *peers = (1000 * it / contest.repeats for it in seconds)
    for theirs, name in sorted(zip(peers, contest.peers, strict=True)):
        yield [contest.name, f"{ours:,.2f}", name, f"{theirs:,.1f}", f"{theirs / ours:.1f}"]


def _pixels(image: ImageFile) -> Bytes:
    return FileContent.read(image).decode(Decoding(1024)).rgb


def _grid(gray: Bytes) -> list[cv2.KeyPoint]:
    rows, columns = (range(8, side - 7, 8) for side in gray.shape)
    return [cv2.KeyPoint(x, y, 16 / 6, 0) for y in rows for x in columns]


def _shapes(rgb: Bytes) -> Bytes:
    return dense_sift(to_gray(rgb), 2, root=False)


def _color_names(rgb: Bytes) -> Bytes:
    return default_table().describe(rgb, 2)


def _spaced(images: list[ImageFile], count: int) -> list[ImageFile]:
    return images[:: max(1, len(images) // count)][:count]


def _each(work: Callable[..., object], *columns: Sequence[object]) -> None:
    for arguments in zip(*columns, strict=True):
        work(*arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--only", action="append", choices=CONTESTS)
    arguments = parser.parse_args()
    material = Material(arguments.source)
    print(f"{describe_machine()}\n{describe_blas()}\n")
    contests = (it for name in arguments.only or CONTESTS for it in CONTESTS[name](material))
    rows = (row for contest in contests for row in judge(contest))
    print_table(["work", "bowdist, ms", "peer", "its ms", "times as fast"], rows)


if __name__ == "__main__":
    main()

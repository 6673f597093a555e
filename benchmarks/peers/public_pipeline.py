"""A bag of words from the best public parts, with the settings of the `bow` recipe.

VLFeat's dense SIFT, scikit-learn's mini-batch k-means on 250 descriptors a word and its `predict`,
a compiled intersection kernel and one-vs-rest `SVC`, with a process for each core. It stores
nothing, and prints the mean class accuracy.
Usage: python -m benchmarks.peers.public_pipeline SOURCE [WORDS]
"""

import math
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from multiprocessing import get_context

import cv2
import numba
import numpy as np
from joblib import parallel_config
from PIL import Image
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.peers.vlfeat import DenseSift
from benchmarks.splitting import split_corpus
from bowdist.arrays import Array
from bowdist.pipeline.job import DEFAULT_TEST_SHARE

SAMPLES_PER_WORD = 250
LONGEST_SIDE = 1024
COST = 10

_READING = {
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    0: cv2.IMREAD_GRAYSCALE,
}
_sift_for = lru_cache(maxsize=4)(DenseSift)


def use_one_thread() -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)


def describe(path: str) -> Array:
    # As bowdist does, it decodes a large photograph at reduced size and scales it to fit.
    with Image.open(path) as header:
        shrinking = max(header.size) / LONGEST_SIDE
    flag = next(it for factor, it in _READING.items() if shrinking >= factor)
    gray = np.asarray(cv2.imread(path, flag))
    if (scale := LONGEST_SIDE / max(gray.shape)) < 1:
        gray = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    gray[0] = gray[-1] = gray[:, 0] = gray[:, -1] = 0
    return _sift_for(*gray.shape)(gray)


def sample(count: int, seed: int, path: str) -> Array:
    descriptors = describe(path)
    return descriptors[np.random.default_rng(seed).permutation(len(descriptors))[:count]]


def histogram(kmeans: MiniBatchKMeans, path: str) -> Array:
    words = kmeans.predict(describe(path))
    return np.sqrt(np.bincount(words, minlength=kmeans.n_clusters) / len(words), dtype=np.float32)


@numba.njit(parallel=True, fastmath=True, cache=True)
def intersection_kernel(first: Array, second: Array) -> Array:
    sums = np.empty((len(first), len(second)), np.float32)
    for i in numba.prange(len(first)):
        for j in range(len(second)):
            total = np.float32(0)
            for k in range(first.shape[1]):
                total += min(first[i, k], second[j, k])
            sums[i, j] = total
    return sums


def main(source: str, words: int = 1000, seed: int = 0) -> None:
    corpus = split_corpus(source, DEFAULT_TEST_SHARE, seed)
    paths = np.array([image.address for image in corpus])
    labels = np.array([image.label for image in corpus])
    training = np.array([image.split == "train" for image in corpus])

    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn"), use_one_thread) as pool:
        draw = partial(sample, math.ceil(SAMPLES_PER_WORD * words / training.sum()), seed)
        descriptors = np.concatenate(list(pool.map(draw, paths[training], chunksize=32)))
        kmeans = MiniBatchKMeans(words, batch_size=4096, compute_labels=False, random_state=seed)
        kmeans.fit(descriptors)
        kmeans._n_threads = 1  # `predict` keeps the count from `fit`, and each worker has one core.
        vectors = np.array(list(pool.map(partial(histogram, kmeans), paths, chunksize=32)))

    gram = intersection_kernel(vectors, vectors[training])
    gram /= vectors.sum(axis=1).mean()  # so that one C suits any number of patches and words
    svm = OneVsRestClassifier(SVC(C=COST, kernel="precomputed"), n_jobs=os.cpu_count())
    with parallel_config("threading"):
        svm.fit(gram[training], labels[training])
    print(balanced_accuracy_score(labels[~training], svm.predict(gram[~training])))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

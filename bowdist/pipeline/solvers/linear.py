"""The classifier for more images than a kernel matrix allows: a linear SVM across the workers.

In a pass, each worker adds up its share of the images, and so sends one sum. The solution for a
quarter of the images is the start for all of them, so few passes are over all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.classifier import Classification, Classifier
from bowdist.classify.feature_maps import FeatureMap, fit_map, has_landmarks, weighted_scales
from bowdist.classify.hinge import Planes
from bowdist.classify.linear import Hyperplanes
from bowdist.classify.primal import TOLERANCE, Coordinates
from bowdist.classify.relevance import relevance_of
from bowdist.classify.svm import Machines
from bowdist.classify.validation import Choice
from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.growth import build_on_last
from bowdist.pipeline.run import Run, Vectors, deal
from bowdist.pipeline.samples import fold_masks, groups_of, images_key, validation_sample
from bowdist.pipeline.sizes import Sizes, classes_at_once
from bowdist.pipeline.solvers.gram import classifier_blocks
from bowdist.registry import stored
from bowdist.runtime.processes import release_memory
from bowdist.store.checkpoints import Checkpoints, checkpoints_of
from bowdist.store.keys import key_of

_TILE_IMAGES, _TILE_BYTES = 1024, 2**27
_SHARE_IMAGES = 2**17  # the most in one task
_HELD_BYTES = 2**27  # of a share's packed rows; a larger one is read again in each pass
_GROWTH, _FEWEST_IMAGES, _FEWEST_PER_CLASS = 4, 2000, 10  # of the subsets that are solved first
_ROUGHLY = 3 * TOLERANCE  # for those
_MOST_SEEN = 0.01  # of the held-out images, as when new copies join two groups
_COVARIANCE_IMAGES, _COVARIANCE_BYTES = 2000, 2**27
_SLOW_PASS = 50_000  # images, whose sums are worth a checkpoint


@stored("linear solution", "weights cost maps coordinates point classes hashes")
@dataclass(frozen=True)
class Solution:
    """The blocks' weights and maps, the cost, and the best point for the images of some hashes."""

    weights: tuple[float, ...]
    cost: float
    maps: Mapping[int, FeatureMap]
    coordinates: Coordinates
    point: Floats | None = None
    classes: tuple[str, ...] = ()
    hashes: Integers | None = None

    def is_start_for(self, held_out: ImageTable) -> bool:
        """A start that has seen the held-out images would flatter them."""
        assert self.hashes is not None
        is_seen = is_in(held_out.column("hash"), self.hashes)
        return self.classes == held_out.classes and bool(is_seen.mean() <= _MOST_SEEN)

    def classifier(self, settings: Classification, choice: Choice) -> Classifier:
        assert self.point is not None
        normals, intercepts = self.coordinates.hyperplanes(self.point)
        stops = np.cumsum([len(it.scales) for it in self.maps.values()])
        pieces = zip(self.maps.items(), np.split(normals, stops[:-1], axis=1), strict=True)
        planes = {index: Hyperplanes(own, feature_map) for (index, feature_map), own in pieces}
        rule = Machines(np.zeros((len(intercepts), 0), np.float32), intercepts)
        return Classifier(settings, choice, tuple(map(planes.get, range(len(self.weights)))), rule)


def series_of(run: Run, by_fold: Sequence[Vectors]) -> object:
    """Name what must be equal for one run's solution to be a later one's start."""
    return [it.store.name for it in by_fold], _settings(run)


def fit_linear(
    run: Run, training: ImageTable, final: Vectors, by_fold: Sequence[Vectors]
) -> tuple[Classifier, int]:
    """Return the classifier and the length of a vector. `by_fold` has each fold's vectors."""
    settings, masks = _settings(run), fold_masks(training)
    sample, series = validation_sample(training), series_of(run, by_fold)
    blocks_in = cache(partial(classifier_blocks, run, sample))
    key = key_of(images_key(training), training.column("fold"), final.store.name, series)
    needed = {it for own in (final, *by_fold) for it in own.store.columns}
    training = training.select("label", "rank", "hash", *sorted(needed))

    @cache
    def choose() -> Choice:
        held_out = zip(fold_masks(sample), map(blocks_in, by_fold), strict=False)
        return settings.cross_validate(blocks_in(final), sample.labels, groups_of(sample), held_out)

    def pose(vectors: Vectors, fold: int) -> Solution:
        """Leave out a fold, which need not be one that exists."""
        blocks, fitted, choice = blocks_in(vectors), sample.column("fold") != fold, choose()
        weights = {index: it for index, it in enumerate(choice.weights) if it}
        maps = {index: fit_map(settings.kernel, blocks[index]) for index in weights}
        scales = [
            weighted_scales(it, relevance_of(blocks[at], sample.labels, fitted, settings.relevance))
            for at, it in maps.items()
        ]
        source = _Source.of(run, training, vectors, maps)
        some = _lowest_ranks(training, min(_COVARIANCE_IMAGES, _COVARIANCE_BYTES // source.width))
        future = run.cluster.submit(_fit_coordinates, some, source, scales, list(weights.values()))
        return Solution(choice.weights, choice.cost, maps, run.cluster.gather(future))

    def solve_without(fold: int, start: Solution | None = None) -> Solution:
        if start is None or not start.is_start_for(training[masks[fold]]):
            start = pose(by_fold[fold], fold)
        return _Problem(run, by_fold[fold], start, checkpoints).solve(training[~masks[fold]])

    with checkpoints_of(run.cache, key, is_long=run.is_large) as checkpoints:
        decisions = []
        for fold, (vectors, mask) in enumerate(zip(by_fold, masks, strict=True)):
            solve = partial(solve_without, fold)
            is_kept = run.is_large and not fold
            found = build_on_last(run, "solutions", series, key, solve) if is_kept else solve()
            decisions.append(_Problem(run, vectors, found, checkpoints).decide(training[mask]))
        start = found if list(by_fold) == [final] else pose(final, len(masks))
        found = _Problem(run, final, start, checkpoints).solve(training)

    truth = np.concatenate([training.labels[mask] for mask in masks])
    sizes = np.bincount(training.labels)
    choice = Choice.judged(found.weights, found.cost, np.concatenate(decisions), truth, sizes)
    return found.classifier(settings, choice), sum(it.shape[1] for it in final.blocks(sample[:1]))


@dataclass(frozen=True)
class _Source:
    """Stored vectors, the maps of those blocks that count, and how many images to map at once."""

    vectors: Vectors
    maps: Mapping[int, FeatureMap]
    tile: int

    @classmethod
    def of(
        cls, run: Run, images: ImageTable, vectors: Vectors, maps: Mapping[int, FeatureMap]
    ) -> Self:
        row_bytes = Sizes(run.recipe, len(images.classes), len(images)).packing_row
        return cls(vectors, maps, min(_TILE_IMAGES, max(1, _TILE_BYTES // row_bytes)))

    @property
    def width(self) -> int:
        return sum(len(it.scales) for it in self.maps.values())

    def pack(self, images: ImageTable) -> Iterator[list[Array]]:
        for some in images.partitions(self.tile):
            yield [it.pack(self.vectors.block(some, index)) for index, it in self.maps.items()]

    def expand(self, packed: Sequence[Array]) -> Array:
        return np.hstack(
            [it.expand(own) for it, own in zip(self.maps.values(), packed, strict=True)]
        )


@dataclass(frozen=True)
class _Share:
    """The images that one task adds up, and their packed rows if those stay in memory."""

    images: ImageTable
    source: _Source
    held: Sequence[list[Array]] | None = None

    def tiles(self) -> Iterator[tuple[Array, Integers]]:
        """Yield the features and the labels of a few images at a time."""
        labels, done = self.images.labels, 0
        for features in map(self.source.expand, self.held or self.source.pack(self.images)):
            yield features, labels[done : done + len(features)]
            done += len(features)


@dataclass(frozen=True)
class _Problem:
    """The SVM of one encoder's vectors, as far as it has been solved."""

    run: Run
    vectors: Vectors
    start: Solution
    checkpoints: Checkpoints

    def solve(self, images: ImageTable, tolerance: float = TOLERANCE) -> Solution:
        start, classes, fewer = self.start, len(images.classes), len(images) // _GROWTH
        if start.point is None and fewer >= max(_FEWEST_IMAGES, _FEWEST_PER_CLASS * classes):
            start = self.solve(_lowest_ranks(images, fewer), _ROUGHLY)
        coordinates, shares = start.coordinates, self._share_out(images)[1]
        point = coordinates.start(classes) if start.point is None else start.point.copy()
        for first in range(0, classes, step := classes_at_once(len(coordinates.means))):
            total, own = (
                partial(self._total, shares, len(images), first),
                slice(first, first + step),
            )
            # At half the cost, the squared loss is as steep as the hinge on the hyperplane itself.
            point[own] = coordinates.solve(total, start.cost / 2, point[own], tolerance)
        return replace(start, point=point, classes=images.classes, hashes=images.column("hash"))

    def decide(self, images: ImageTable) -> Floats:
        assert self.start.point is not None
        cluster, (hands, shares) = self.run.cluster, self._share_out(images)
        planes = cluster.share(Planes.of(*self.start.coordinates.hyperplanes(self.start.point)))
        decisions = np.concatenate(cluster.gather(cluster.submit_each(_decide, shares, planes)))
        return decisions[np.argsort(np.concatenate(hands))]

    def _share_out(self, images: ImageTable) -> tuple[list[Integers], list[Any]]:
        cluster, source = (
            self.run.cluster,
            _Source.of(self.run, images, self.vectors, self.start.maps),
        )
        slots = min(cluster.slots(), 1 + len(images) // source.tile)
        hands = deal(
            images, source.vectors.store, slots * -(-len(images) // (slots * _SHARE_IMAGES))
        )
        tables = [images.select("label", *source.vectors.store.columns)[it] for it in hands]
        return hands, cluster.submit_each(_load, tables, cluster.share(source))

    def _total(self, shares: list[Any], images: int, first: int, planes: Planes) -> Floats:
        cluster = self.run.cluster

        def add_up() -> Floats:
            sums = cluster.submit_each(_add_up, shares, cluster.share(planes), first)
            total: Floats = cluster.gather(cluster.reduce(sum, sums))
            return total

        cluster.reporter.expect(images, "vectors")
        inputs = images, first, planes.wholes, planes.steps, planes.intercepts
        total = self.checkpoints.keep(inputs, add_up) if images > _SLOW_PASS else add_up()
        cluster.reporter.advance(images)
        if images > _SLOW_PASS:
            release_memory()
        return total


def _settings(run: Run) -> Classification:
    """The cost is for a hinge loss, whichever SVM the recipe names."""
    return run.recipe.classifier.model_copy(update={"rule": "svm"})


def _lowest_ranks(images: ImageTable, count: int) -> ImageTable:
    ranks, last = images.column("rank"), min(count, len(images)) - 1
    return images[ranks <= np.partition(ranks, last)[last]]


def _fit_coordinates(
    images: ImageTable, source: _Source, scales: Sequence[Floats], weights: Sequence[float]
) -> Coordinates:
    order = source.vectors.store.order(images)
    features = np.concatenate(list(map(source.expand, source.pack(images[order]))))
    return Coordinates.fit(features[np.argsort(order)], scales, weights)


def _load(images: ImageTable, source: _Source) -> _Share:
    share, is_slow = _Share(images, source), any(map(has_landmarks, source.maps.values()))
    row_bytes = sum(it.nbytes for it in next(source.pack(images[:1])))
    if is_slow or len(images) * row_bytes <= _HELD_BYTES:
        return replace(share, held=list(source.pack(images)))
    return share


def _add_up(share: _Share, planes: Planes, first: int) -> Floats:
    """The hyperplanes are those of the classes from the `first` on."""
    return planes.add_up((features, labels - first) for features, labels in share.tiles())


def _decide(share: _Share, planes: Planes) -> Floats:
    return np.concatenate([planes.decide(features) for features, _ in share.tiles()])

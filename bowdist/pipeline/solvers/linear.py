"""The classifier for more images than a kernel matrix allows: a linear SVM across the workers.

The mapped vectors stay on the workers, in parts that depend only on the images' content. Each pass
sends the hyperplanes out and adds the parts' slopes in a fixed tree.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from operator import add
from typing import Any

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.classifier import Classifier
from bowdist.classify.feature_maps import FeatureMap, fit_map, weighted_scales
from bowdist.classify.kernels import invert_spread
from bowdist.classify.linear import Hyperplanes
from bowdist.classify.primal import MOST_PASSES, Coordinates, Terms
from bowdist.classify.relevance import relevance_of
from bowdist.classify.svm import Machines
from bowdist.classify.validation import Choice
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import Run, Vectors
from bowdist.pipeline.samples import fold_masks, groups_of, validation_rows
from bowdist.pipeline.sizes import Sizes
from bowdist.pipeline.solvers.gram import classifier_blocks

_PART_IMAGES, _PART_BYTES = 4096, 2**28
_TILE_VALUES, _FEWEST_TILE_ROWS = 2**22, 64


def fit_linear(
    run: Run, training: ImageTable, final: Vectors, by_fold: Sequence[Vectors]
) -> tuple[Classifier, int]:
    """Return the classifier and the length of a vector. `by_fold` has each fold's vectors."""
    # The cost is for a hinge loss, whichever SVM the recipe names.
    settings, masks = run.recipe.classifier.model_copy(update={"rule": "svm"}), fold_masks(training)
    sample = training[validation_rows(training)]
    blocks_in = cache(partial(classifier_blocks, run, sample))
    held_out = zip(fold_masks(sample), map(blocks_in, by_fold), strict=False)
    choice = settings.cross_validate(blocks_in(final), sample.labels, groups_of(sample), held_out)

    @cache
    def problem_in(vectors: Vectors) -> _Problem:
        pairs = enumerate(zip(blocks_in(vectors), choice.weights, strict=True))
        maps = {
            index: fit_map(settings.kernel, block) for index, (block, weight) in pairs if weight
        }
        return _Problem(run, training, vectors, maps, choice)

    def solve(vectors: Vectors, fold: int) -> tuple[Floats, Floats]:
        """Fit without a fold, which need not be one that exists."""
        fitted = sample.column("fold") != fold
        relevance = [
            relevance_of(it, sample.labels, fitted, settings.relevance) for it in blocks_in(vectors)
        ]
        return problem_in(vectors).solve(training.column("fold") != fold, relevance)

    decisions = [
        problem_in(it).decide(masks[fold], solve(it, fold)) for fold, it in enumerate(by_fold)
    ]
    truth = np.concatenate([training.labels[mask] for mask in masks])
    sizes = np.bincount(training.labels)
    choice = Choice.judged(choice.weights, choice.cost, np.concatenate(decisions), truth, sizes)

    whole = problem_in(final)
    normals, intercepts = solve(final, len(masks))
    pieces = zip(whole.maps.items(), np.split(normals, whole.stops[:-1], axis=1), strict=True)
    planes = {index: Hyperplanes(own, feature_map) for (index, feature_map), own in pieces}
    kernels = tuple(map(planes.get, range(len(choice.weights))))
    rule = Machines(np.zeros((len(intercepts), 0), np.float32), intercepts)
    length = sum(block.shape[1] for block in blocks_in(final))
    return Classifier(settings, choice, kernels, rule), length


@dataclass(frozen=True)
class _Part:
    packed: list[Array]
    labels: Integers

    def tiles(self, maps: Sequence[FeatureMap], mask: Array) -> Iterator[tuple[Floats, Integers]]:
        """Yield the features and labels of the chosen images, a few at a time."""
        rows, width = np.flatnonzero(mask), sum(len(it.scales) for it in maps)
        step = max(_FEWEST_TILE_ROWS, _TILE_VALUES // width)
        for some in (rows[at : at + step] for at in range(0, len(rows), step)):
            features = [it.expand(own[some]) for it, own in zip(maps, self.packed, strict=True)]
            yield np.hstack(features), self.labels[some]


class _Problem:
    """The SVM of one encoder's vectors. Each solution is the start of the next."""

    def __init__(
        self,
        run: Run,
        training: ImageTable,
        vectors: Vectors,
        maps: dict[int, FeatureMap],
        choice: Choice,
    ) -> None:
        self._cluster, self._cost, self.maps = run.cluster, choice.cost, maps
        self.stops = np.cumsum([len(it.scales) for it in maps.values()])
        count, classes = len(training), len(training.classes)
        most = min(_PART_IMAGES, _PART_BYTES // Sizes(run.recipe, classes, count).packing_row)
        self._rows = np.array_split(np.arange(count), max(2, -(-count // most)))
        self._maps = self._cluster.share(list(maps.values()))
        self._parts = [
            self._cluster.submit(load_part, training[rows], vectors, list(maps), self._maps)
            for rows in self._rows
        ]
        self._weights = [choice.weights[index] for index in maps]
        self._powers = self._total(sum_powers, np.ones(count, bool)) / count
        self._point = self._standardise(dict.fromkeys(maps)).start(classes)

    def solve(self, fitted: Array, relevance: Sequence[Floats | None]) -> tuple[Floats, Floats]:
        """`relevance` has any weights of each block's columns."""

        def total(normals: Floats, intercepts: Floats) -> Terms:
            terms: Terms = self._total(sum_terms, fitted, normals, intercepts)
            self._cluster.reporter.advance(1)
            return terms

        self._cluster.reporter.expect(MOST_PASSES // 4, "passes")
        # At half the cost, the squared loss is as steep as the hinge on the hyperplane itself.
        coordinates = self._standardise(dict(enumerate(relevance)))
        self._point = coordinates.solve(total, self._cost / 2, self._point)
        return coordinates.hyperplanes(self._point)

    def decide(self, rows: Array, planes: tuple[Floats, Floats]) -> Floats:
        """Return the decision values of the images of a mask."""
        return np.concatenate(self._cluster.gather(self._for_each_part(decide_part, rows, *planes)))

    def _standardise(self, relevance: Mapping[int, Floats | None]) -> Coordinates:
        """Scale each block so that its variance is its weight, like the exact solver's kernels."""
        means, squares = self._powers
        own = [weighted_scales(it, relevance[index]) for index, it in self.maps.items()]
        by_block = (np.split(it, self.stops[:-1]) for it in (squares - means**2, means**2))
        scales = [
            it * np.sqrt(weight * invert_spread(spread @ it**2, size @ it**2))
            for it, weight, spread, size in zip(own, self._weights, *by_block, strict=True)
        ]
        return Coordinates(means.astype(np.float32), np.concatenate(scales).astype(np.float32))

    def _total(self, function: Any, mask: Array, *shared: Floats) -> Any:
        cluster = self._cluster
        return cluster.gather(cluster.reduce(add_up, self._for_each_part(function, mask, *shared)))

    def _for_each_part(self, function: Any, mask: Array, *shared: Floats) -> list[Any]:
        sent = self._cluster.share(shared)
        return [
            self._cluster.submit(function, part, self._maps, mask[rows], sent)
            for part, rows in zip(self._parts, self._rows, strict=True)
        ]


def load_part(
    images: ImageTable, vectors: Vectors, indices: Sequence[int], maps: Sequence[FeatureMap]
) -> _Part:
    blocks = (vectors.block(images, index) for index in indices)
    return _Part([it.pack(block) for it, block in zip(maps, blocks, strict=True)], images.labels)


def sum_powers(part: _Part, maps: Sequence[FeatureMap], mask: Array, _: object) -> Floats:
    tiles = (features.astype(np.float64) for features, _ in part.tiles(maps, mask))
    return reduce(add, (np.array([it.sum(axis=0), np.einsum("ij,ij->j", it, it)]) for it in tiles))


def sum_terms(
    part: _Part, maps: Sequence[FeatureMap], mask: Array, planes: tuple[Floats, Floats]
) -> Terms:
    normals, intercepts = _aligned(planes)
    nothing = Terms(np.zeros(len(normals)), np.zeros_like(normals), np.zeros_like(intercepts))
    return sum((Terms.of(*tile, *planes) for tile in part.tiles(maps, mask)), nothing)


def decide_part(
    part: _Part, maps: Sequence[FeatureMap], mask: Array, planes: tuple[Floats, Floats]
) -> Floats:
    normals, intercepts = _aligned(planes)
    decisions = [features @ normals.T + intercepts for features, _ in part.tiles(maps, mask)]
    return np.concatenate([np.empty((0, len(normals))), *decisions])


def _aligned(arrays: Sequence[Floats]) -> list[Floats]:
    """An array from another worker may lie at any address, and NumPy then rounds differently."""
    return [np.require(it, requirements="A") for it in arrays]


def add_up(parts: Sequence[Any]) -> Any:
    return reduce(add, parts)

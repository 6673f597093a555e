"""Principal components, from the images' dot products, as there are fewer images than bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bowdist.arrays import Array, Floats
from bowdist.blocks import Block
from bowdist.pairwise import centre, dot_products
from bowdist.reduction.base import Reduction
from bowdist.registry import stored
from bowdist.settings import Count

_LEAST_VARIANCE = 1e-5  # of the first component's; less is rounding


@stored("projection", "training combinations mean")
@dataclass(frozen=True)
class Projection:
    """One block's principal components, each a combination of the training vectors."""

    training: Block
    combinations: Floats  # (training images, components)
    mean: Floats

    def __call__(self, block: Block) -> Floats:
        return self.from_products(dot_products(block, self.training))

    def from_products(self, products: Floats) -> Floats:
        return (products @ self.combinations - self.mean).astype(np.float32)


@stored("projections", "projections")
@dataclass(frozen=True)
class Projections:
    """A projection for each of the leading blocks. The others pass as they are."""

    projections: tuple[Projection, ...]

    def __call__(self, blocks: Sequence[Block]) -> list[Block]:
        pairs = zip(self.projections, blocks, strict=False)
        return [*(project(block) for project, block in pairs), *blocks[len(self.projections) :]]


class Pca(Reduction):
    """The settings of PCA, which projects each block onto `size` components at most."""

    kind: Literal["pca"] = "pca"
    size: Annotated[Count, Field(le=16_000)] = 1000

    def fit(
        self, blocks: Sequence[Block], count: int, fitted: Array
    ) -> tuple[Projections, list[Block]]:
        """Fit to the `fitted` rows of the first `count` blocks, and project all their rows."""
        projections, projected = [], list(blocks)
        for index, block in enumerate(blocks[:count]):
            products = dot_products(block, block)[:, fitted]
            gram = products[fitted].astype(np.float64)
            variances, vectors = np.linalg.eigh(centre(gram))
            kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][: self.size]
            combinations = vectors[:, kept] / np.sqrt(variances[kept])
            projection = Projection(block[fitted], combinations, gram.mean(axis=0) @ combinations)
            projections.append(projection)
            projected[index] = projection.from_products(products)
        return Projections(tuple(projections)), projected

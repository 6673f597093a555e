"""Training vectors as the classifier gets them. Signed blocks are wide, and stay in Zarr."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, Signed, stack
from bowdist.pipeline.shards.shard import Shard
from bowdist.pipeline.shards.shard_set import Group, ShardSet, deal
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.storage.folder import Folder

_IMAGES_PER_GROUP = 600
_EXACT_COLUMNS = 1024  # whose products of signed bytes float32 adds exactly


def gather_blocks(run: Run, training: ShardSet, folder: Folder) -> list[Block | Signed]:
    return [
        training.in_order(read_block(training.shards, folder, index))
        if width is None
        else StoredBlock(run.cluster, training, folder, index, width)
        for index, (_, width) in enumerate(run.recipe.encoded_blocks)
    ]


@dataclass(frozen=True)
class StoredBlock(Signed):
    """The workers multiply groups of its rows. The sums are of integers, and so exact."""

    cluster: Cluster
    training: ShardSet
    folder: Folder
    index: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.training.images), self.width

    def products(self) -> Floats:
        pairs = list(combinations_with_replacement(self._groups(), 2))
        futures = [
            self.cluster.submit(multiply_groups, first, second, self.folder, self.index)
            for (first, _), (second, _) in pairs
        ]
        gram = np.empty((self.shape[0],) * 2, np.float32)
        for ((_, rows), (_, columns)), future in zip(pairs, futures, strict=True):
            gram[np.ix_(rows, columns)] = tile = self.cluster.gather(future)
            gram[np.ix_(columns, rows)] = tile.T
        return gram

    def combine(self, coefficients: Floats) -> Floats:
        futures = [
            self.cluster.submit(
                combine_group, group, coefficients[:, rows], self.folder, self.index
            )
            for group, rows in self._groups()
        ]
        total = np.zeros((len(coefficients), self.width))
        while futures:
            total += self.cluster.gather(futures.pop())
        return total

    def _groups(self) -> list[tuple[Group, Integers]]:
        """Each with its images' places among the training images."""
        groups = deal(self.training.shards, 2 + self.shape[0] // _IMAGES_PER_GROUP)
        return [(group, self.training.rows_of(group.images)) for group in groups]


def multiply_groups(first: Group, second: Group, folder: Folder, index: int) -> Floats:
    left = _read_signed(first, folder, index)
    right = left if first == second else _read_signed(second, folder, index)
    total = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], _EXACT_COLUMNS):
        x, y = (
            rows[:, start : start + _EXACT_COLUMNS].astype(np.float32) for rows in (left, right)
        )
        total += x @ (x if right is left else y).T
    return total.astype(np.float32)


def combine_group(group: Group, coefficients: Floats, folder: Folder, index: int) -> Floats:
    rows = _read_signed(group, folder, index)
    panels = np.split(rows, range(_EXACT_COLUMNS, rows.shape[1], _EXACT_COLUMNS), axis=1)
    return np.hstack([coefficients @ panel.astype(np.float64) for panel in panels])


def read_block(shards: Sequence[Shard], folder: Folder, index: int) -> Block:
    return stack([shard.read_block(folder, index) for shard in shards])


def _read_signed(group: Group, folder: Folder, index: int) -> Array:
    return np.asarray(read_block(group.shards, folder, index))

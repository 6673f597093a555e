"""Comparing pairs of images on the workers, each of which reads only what its own pairs need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.runtime.mapping import Workspace
from bowdist.search.places import Places
from bowdist.storage.folder import Folder
from bowdist.store.checkpoints import NO_CHECKPOINTS, Checkpoints

_FEWEST_PAIRS, _MOST_PAIRS = 128, 2048
_TASKS_PER_SLOT = 4  # on a disk. In an object store each would make a request of every shard.

# Takes pairs, and then from each of the places a list of the images' bytes. Scores each pair.
type Comparison = Callable[..., Sequence[float]]


def compare_pairs(
    space: Workspace,
    pairs: Integers,
    places: Sequence[Places],
    compare: Comparison,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Floats:
    """Score each row of `pairs`, whose first two columns are images' numbers in `places`."""
    if not len(pairs):
        return np.empty(0)
    # A task then finds at least one image of each pair in the same few shards.
    shards = np.sort(places[0].shard_numbers[pairs[:, :2]])
    order = np.lexsort(shards.T[::-1])
    count = space.cluster.slots() * (1 if space.cache.folder.is_remote else _TASKS_PER_SLOT)
    size = min(max(-(-len(pairs) // count), _FEWEST_PAIRS), _MOST_PAIRS)
    tasks = (_Task.of(pairs[order[at : at + size]], places) for at in range(0, len(pairs), size))
    space.cluster.reporter.expect(len(pairs), "pairs")
    scores, shared = np.empty(len(pairs)), (space.cache.folder, compare, checkpoints)
    scores[order] = np.concatenate(list(space.cluster.map(_Task.run, tasks, *shared)))
    return scores


@dataclass(frozen=True)
class _Task:
    pairs: Integers
    places: Sequence[Places]

    @classmethod
    def of(cls, pairs: Integers, places: Sequence[Places]) -> _Task:
        images, numbers = np.unique(pairs[:, :2], return_inverse=True)
        return cls(np.c_[numbers, pairs[:, 2:]], [it[images] for it in places])

    def __len__(self) -> int:
        return len(self.pairs)

    def run(self, cache: Folder, compare: Comparison, checkpoints: Checkpoints) -> Floats:
        inputs = self.pairs, [it.checksums for it in self.places]
        return checkpoints.keep(inputs, partial(self._compare, cache, compare))

    def _compare(self, cache: Folder, compare: Comparison) -> Floats:
        images = np.arange(len(self.places[0].starts))
        read = (it.read(cache, images, np.uint8) for it in self.places)
        return np.array(compare(self.pairs, *read), float)

"""A step, which computes something for each image, and the task that runs it on a partition."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.decode import has_more_frames
from bowdist.corpus.lookup import is_among
from bowdist.corpus.reading import FileContent, fetching
from bowdist.corpus.table import ImageTable
from bowdist.errors import PassingImageError, UnreadableImageError
from bowdist.features.feature_set import Decoding, Picture
from bowdist.storage.folder import Folder
from bowdist.store.shards import Rows, Shard, Store
from bowdist.store.stamps import FACTS, write_stamps

REMOVED = "removed during the run"

_SHARD_BYTES, _SHARD_SECONDS = 128 * 2**20, 30  # the most that waits to be written

# The partition with what was learned of its files; and each store and shard that was written, or
# for a step without stores the results.
type Outcome = tuple[ImageTable, list[Any]]


@dataclass(frozen=True)
class Step:
    """What to compute for each image, and where to keep it.

    Attributes:
        compute: Yields each image's rows by store, in turn. It takes a partition of the image
            table, or with `decoding` an iterator of the pictures that could be decoded.
        stores: Where the results are kept. Without any they are returned, and may be anything.
        decoding: For a step that reads the image files, how they become pixels.
        load: Makes a first argument for `compute`, such as a model, once on each worker.
        extras: Stores that it may fill on the way, though no image is computed for their sake.
    """

    compute: Callable[..., Iterable[Any]]
    stores: Sequence[Store] = ()
    decoding: Decoding | None = None
    load: Callable[[], Any] | None = None
    extras: Sequence[Store] = ()

    def __call__(self, inputs: ImageTable | Iterator[Picture]) -> Iterable[Any]:
        return self.compute(inputs) if self.load is None else self.compute(self._loaded, inputs)

    @cached_property
    def _loaded(self) -> Any:
        return self.load and self.load()


def run_step(
    images: ImageTable, step: Step, stamps: Folder | None = None, stored: Integers | None = None
) -> Outcome:
    """Run a step on one partition, and write its results as a shard, or several if large.

    A step that reads files records what it learns of them in `stamps`, and skips those whose
    content is among the sorted `stored`.
    """
    if step.decoding is None:
        return images[:0], _keep(step, step(images), images.column("content").tolist())
    reader = _Reader(images)
    kept = _keep(step, step(reader.pictures(step.decoding, stored)), reader.decoded)
    images = images.with_columns(reader.columns).with_texts("fault", reader.faults)
    if stamps and reader.lasting:
        write_stamps(stamps, images[np.array(reader.lasting)])
    return images, kept


def _keep(step: Step, results: Iterable[Any], contents: Sequence[int]) -> list[Any]:
    """Write results to their stores. `contents` may grow while they are computed."""
    if not step.stores:
        return list(results)
    waiting, sizes = dict[Store, dict[int, Rows]](), Counter[Store]()
    since, shards = time.monotonic(), list[tuple[Store, Shard]]()

    def write(*stores: Store) -> None:
        shards.extend(
            step.stores[0].folder.ask_each(lambda it: (it, it.write(waiting[it])), stores)
        )
        for store in stores:
            del waiting[store], sizes[store]

    for number, result in enumerate(results):
        for store, rows in result.items():
            waiting.setdefault(store, {})[contents[number]] = rows
            sizes[store] += sum(it.nbytes for it in rows.values())
        if time.monotonic() - since > _SHARD_SECONDS:
            write(*waiting)
            since = time.monotonic()
        elif sizes.total() >= _SHARD_BYTES:
            write(max(sizes, key=sizes.__getitem__))  # The others' shards would be small.
    write(*waiting)
    return shards


class _Reader:
    """One read of each file of a partition, which gives its hash and its pixels."""

    def __init__(self, images: ImageTable) -> None:
        self._files = list(images)
        self.columns = {name: np.zeros(len(images), kind) for name, kind in FACTS.items()}
        self.columns["is_new"] = np.ones(len(images), np.uint8)
        self.faults: dict[int, str] = {}
        self.lasting: list[int] = []  # the rows whose facts are of their own bytes
        self.decoded: list[int] = []  # the pictures' content hashes

    def pictures(self, decoding: Decoding, stored: Integers | None) -> Iterator[Picture]:
        hashes, contents, has_frames, is_new = self.columns.values()
        with fetching(self._files) as fetch:
            for row, file in enumerate(self._files):
                try:
                    if file.fault:
                        raise PassingImageError(file.fault)
                    content = FileContent.read(file, fetch)
                    hashes[row], contents[row] = content.hashes()
                    is_new[row] = stored is None or not is_among(contents[row], stored)
                    picture = content.decode(decoding) if is_new[row] else None
                    has_frames[row] = has_more_frames(content.image)
                except FileNotFoundError:
                    self.faults[row] = REMOVED
                except UnreadableImageError as error:
                    self.faults[row] = str(error)
                    if not isinstance(error, PassingImageError):
                        self.lasting.append(row)
                else:
                    if content.is_as_listed:
                        self.lasting.append(row)
                    if picture:
                        self.decoded.append(int(contents[row]))
                        yield picture

"""A step, which computes something for each image, and the task that runs it on a partition."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.reading import FileContent, fetching, signature_of
from bowdist.corpus.table import ImageTable
from bowdist.errors import PassingImageError, UnreadableImageError
from bowdist.features.feature_set import Picture
from bowdist.storage.folder import Folder
from bowdist.store.shards import Rows, Shard, Store
from bowdist.store.stamps import write_stamps

REMOVED = "removed during the run"

_SHARD_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Step:
    """What to compute for each image, and where to keep it.

    Attributes:
        compute: Yields each image's rows by store, in turn. It takes a partition of the image
            table, or with `longest_side` an iterator of the pictures that could be decoded.
        stores: Where the results are kept. Without any they are returned, and may be anything.
        longest_side: For a step that reads the image files, the size to which they are limited.
        load: Makes a first argument for `compute`, such as a model, once on each worker.
    """

    compute: Callable[..., Iterable[Any]]
    stores: Sequence[Store] = ()
    longest_side: int | None = None
    load: Callable[[], Any] | None = None

    def __call__(self, inputs: ImageTable | Iterator[Picture]) -> Iterable[Any]:
        return self.compute(inputs) if self.load is None else self.compute(self._loaded, inputs)

    @cached_property
    def _loaded(self) -> Any:
        return self.load and self.load()


@dataclass
class Outcome:
    """What a task found of a partition's rows, and the shards that it wrote or else its results."""

    hashes: Integers
    contents: Integers
    faults: dict[int, str] = field(default_factory=dict)
    computed: list[int] = field(default_factory=list)  # the rows that the step was given
    shards: list[tuple[Store, Shard]] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)


def run_step(
    images: ImageTable, step: Step, stamps: Folder | None = None, stored: Integers | None = None
) -> Outcome:
    """Run a step on one partition, and write its results as a shard, or several if large.

    A step that reads files records what it learns of them in `stamps`, and skips those whose
    content is among the sorted `stored`.
    """
    if step.longest_side is None:
        outcome = Outcome(
            images.column("hash"), images.column("content"), computed=[*range(len(images))]
        )
        results = step(images)
    else:
        outcome = Outcome(*np.zeros((2, len(images)), np.uint64))
        results = step(_read(images, step.longest_side, outcome, stamps, stored))
    if not step.stores:
        outcome.results = list(results)
        return outcome

    waiting: dict[Store, dict[int, Rows]] = {}
    size = 0
    for number, result in enumerate(results):
        for store, rows in result.items():
            waiting.setdefault(store, {})[int(outcome.contents[outcome.computed[number]])] = rows
            size += sum(it.nbytes for it in rows.values())
        if size >= _SHARD_BYTES:
            outcome.shards += _write(waiting)
            waiting, size = {}, 0
    outcome.shards += _write(waiting)
    return outcome


def _write(waiting: Mapping[Store, Mapping[int, Rows]]) -> list[tuple[Store, Shard]]:
    return [(store, store.write(list(it), list(it.values()))) for store, it in waiting.items()]


def _read(
    images: ImageTable,
    longest_side: int,
    outcome: Outcome,
    stamps: Folder | None,
    stored: Integers | None,
) -> Iterator[Picture]:
    """Yield the pictures to compute. One read of a file gives its hash, signature and pixels."""
    files = list(images)
    signatures: dict[int, bytes] = {}  # of the rows whose facts are those of their own bytes
    with fetching(files) as fetch:
        for row, file in enumerate(files):
            try:
                if file.fault:
                    raise PassingImageError(file.fault)
                content, picture = FileContent.read(file, fetch), None
                outcome.hashes[row], outcome.contents[row] = content.hashes()
                if stored is None or not _is_among(outcome.contents[row], stored):
                    picture = content.decode(longest_side)
            except FileNotFoundError:
                outcome.faults[row] = REMOVED
            except UnreadableImageError as error:
                outcome.faults[row] = str(error)
                if not isinstance(error, PassingImageError):
                    signatures[row] = b""
            else:
                if stamps and content.is_as_listed:
                    signatures[row] = signature_of(picture.rgb).tobytes() if picture else b""
                if picture:
                    outcome.computed.append(row)
                    yield picture
    if stamps and signatures:
        known = images.with_columns({"hash": outcome.hashes, "content": outcome.contents})
        known = known.with_texts("fault", outcome.faults)[np.array(list(signatures))]
        write_stamps(stamps, known, list(signatures.values()))


def _is_among(value: np.uint64, ranked: Integers) -> bool:
    place = np.searchsorted(ranked, value)
    return bool(place < len(ranked) and ranked[place] == value)

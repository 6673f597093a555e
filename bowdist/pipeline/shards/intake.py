"""Reading image files into shards, but only those that a folder of the cache does not yet hold.

A shard never changes. Its record lists the version of each file in it, so that new and changed
images go into new shards, and any run that shares the cache finds the rest where they are.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.errors import BowdistError, PassingImageError, UnreadableImageError
from bowdist.pipeline.shards.batches import Fetch, cut_batches, fetching, read_image
from bowdist.pipeline.shards.isolation import map_files
from bowdist.pipeline.shards.shard import Shard, Stored
from bowdist.pipeline.shards.workspace import Workspace
from bowdist.storage.files import exists, read_bytes
from bowdist.storage.folder import Folder
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint, identify

_SHARD_BYTES = 128 * 2**20

Rows = Mapping[str, Array]  # of one image, with the same number in each array
# An image's rows and the hash of its file, or the reason why it has none.
_Outcome = tuple[Rows, int] | str
# May refuse the images that are about to be read.
Check = Callable[[Sequence[ImageFile]], None]


@dataclass(frozen=True)
class Reader:
    """`rows` takes pixels and a mask. `finish` turns a shard's worth into what is kept."""

    longest_side: int
    rows: Callable[[Bytes, Bytes | None], Rows]
    finish: Callable[[Sequence[Rows]], Sequence[Rows]] = list

    def read(self, image: ImageFile, fetch: Fetch = read_bytes) -> _Outcome:
        """Raises PassingImageError for a fault that must not be remembered."""
        try:
            pixels, mask, mark = read_image(image, self.longest_side, fetch)
        except PassingImageError:
            raise
        except UnreadableImageError as error:
            return str(error)
        return self.rows(pixels, mask), mark


class Holdings(NamedTuple):
    """The images that are stored, those known to be unreadable, and those that were not there."""

    shards: list[Shard]
    skipped: list[Skipped]
    new: list[ImageFile]


@dataclass(frozen=True)
class Intake:
    space: Workspace
    folder: Folder
    images: Sequence[ImageFile]
    arrays: Collection[str]  # that a shard must have, to be of use

    def _look_up(self) -> Holdings:
        missing = {identify(image): image for image in self.images}
        shards, skipped = [], []
        for entry, spans, reasons in self._stored_shards():
            found, known = ([name for name in it if name in missing] for it in (spans, reasons))
            if found:
                own = tuple(missing.pop(name) for name in found)
                shards.append(Shard(entry, own, tuple(Stored(*spans[name]) for name in found)))
            skipped += [Skipped(missing.pop(name).path, reasons[name]) for name in known]
            if found or known:
                self.space.used.add(entry.folder)
        if not self.space.verify(shard.entry for shard in shards):
            return self._look_up()
        return Holdings(shards, skipped, list(missing.values()))

    def complete(
        self, load: Callable[..., Reader], *arguments: Any, check: Check = lambda missing: None
    ) -> Holdings:
        """Read the missing images, with the reader that `load` makes on a worker."""
        if not (held := self._look_up()).new:
            return held
        check(held.new)
        cluster = self.space.cluster
        # Sides get shards of their own, so that training reads no more than it uses.
        sides = groupby(sorted(held.new, key=writing_order), lambda image: image.side)
        batches = [batch for _, images in sides for batch in cut_batches(list(images))]
        reader = cluster.submit(load, *arguments)
        faults = map_files(cluster, read_batch, batches, reader, self.folder, trial=try_reading)
        passing = {name: reason for it in faults for name, reason in it.items()}

        shards, skipped, missing = self._look_up()
        for image in missing:
            reason = passing.get(identify(image))
            if not reason and all(exists(it.address) for it in (image, image.mask) if it):
                raise BowdistError(f"a worker cannot see {image.address}, or the cache")
            skipped.append(Skipped(image.path, reason or "removed during the run"))
        return Holdings(shards, skipped, held.new)

    def _stored_shards(self) -> Iterator[tuple[Entry, dict[str, list[int]], dict[str, str]]]:
        """Those with fewest other arrays first."""
        entries = [Entry(self.folder / name) for name in self.folder.names()]
        pairs = zip(entries, self.folder.ask_each(Entry.record, entries), strict=True)
        records = [(entry, record) for entry, record in pairs if record]
        for entry, record in sorted(records, key=lambda pair: len(pair[1]["arrays"])):
            if record["arrays"].keys() >= set(self.arrays) or not record["spans"]:
                yield entry, record["spans"], record["reasons"]


def writing_order(image: ImageFile) -> tuple[int, str]:
    """Training images come last: what is written last is likeliest to be still in memory."""
    return (None, "test", "train").index(image.side), image.key


def try_reading(images: Sequence[ImageFile], reader: Reader, _: Folder) -> None:
    for image in images:
        with suppress(FileNotFoundError, PassingImageError):
            reader.read(image)


def read_batch(images: Sequence[ImageFile], reader: Reader, folder: Folder) -> dict[str, str]:
    """Write the images as one shard, or as several if their rows are many.

    Returns the reasons of those that could not be read this time, of which nothing is stored.
    """
    outcomes: dict[str, _Outcome] = {}
    passing, size = {}, 0
    with fetching(images) as fetch:
        for image in images:
            try:
                outcome = outcomes[identify(image)] = reader.read(image, fetch)
                if not isinstance(outcome, str):
                    size += sum(it.nbytes for it in outcome[0].values())
            except PassingImageError as error:
                passing[identify(image)] = str(error)
            except FileNotFoundError:
                pass  # The driver finds out whether it is gone, or only out of this worker's sight.
            if outcomes and (size >= _SHARD_BYTES or image is images[-1]):
                _write_shard(folder, outcomes, reader)
                outcomes, size = {}, 0
    return passing


def _write_shard(folder: Folder, outcomes: Mapping[str, _Outcome], reader: Reader) -> None:
    reasons = {name: it for name, it in outcomes.items() if isinstance(it, str)}
    read = {name: it for name, it in outcomes.items() if not isinstance(it, str)}
    finished = reader.finish([rows for rows, _ in read.values()]) if read else []
    parts, spans, start = defaultdict(list), {}, 0
    for (name, (_, mark)), arrays in zip(read.items(), finished, strict=True):
        for key, rows in arrays.items():
            parts[key].append(rows)
        spans[name] = Stored(start, start + len(rows), mark)
        start += len(rows)
    arrays = {key: np.concatenate(it) for key, it in parts.items()}
    entry = Entry(folder / fingerprint(sorted(arrays), spans, reasons))
    entry.write(arrays, spans=spans, reasons=reasons)

"""The cached map: find what the cache holds of a step, and compute the rest on the workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import batched, chain

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import Categories
from bowdist.corpus.lookup import find, is_among
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.table import ImageTable
from bowdist.errors import BowdistError, KilledWorkerError
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.needs import Needs
from bowdist.runtime.step import REMOVED, Outcome, Step, run_step
from bowdist.storage.files import exists
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.shards import Shard, Store, contents_of
from bowdist.store.stamps import FACTS, read_stamps

KILLED = "the workers died while they read it"

# Of a task that reads files. It has more than is usual if every slot still gets many tasks.
_FEWEST_FILES, _USUAL_FILES, _MOST_FILES = 8, 512, 2048
_USUAL_BYTES, _MOST_BYTES = 3 * 2**20, 48 * 2**20
_FEWEST_TASKS, _TASKS_PER_SLOT = 8, 16
_REMOTE_TASKS_PER_SLOT = 3  # Each file of a shard is a request, when written and whenever read.
_LEAST_REST = 1 / 3  # of a task's files, for the last ones to be a task of their own
_MOST_KILLERS = 20  # With more, the workers are at fault.
_RECORDS_PER_TASK, _MOST_RECORDS_HERE = 128, 1024


@dataclass(frozen=True)
class Workspace:
    """Where a job runs and keeps its results. If it `verifies`, stored shards are read first."""

    cluster: Cluster
    cache: Cache
    needs: Needs
    verifies: bool = False


def map_partitions(
    space: Workspace,
    step: Step,
    images: ImageTable,
    *,
    where: Array | None = None,
    following: Store | None = None,
    size: int = 32,
    check: Callable[[ImageTable], None] = lambda missing: None,
) -> ImageTable:
    """Bring a step's stores up to date, and return the table with each image's place in them.

    A step that reads files also adds the columns that stamps hold, `is_new`, and any faults.

    Args:
        where: A mask of the only rows that need the result.
        following: For a step that reads another store, that one: tasks then take its shards whole.
        size: The fewest images that are worth such a task.
        check: May refuse the images that are about to be computed.
    """
    shards = _look_up(space, list(dict.fromkeys([*step.stores, *step.extras])))
    stamps = None
    if step.decoding:
        stamps = space.cache.store("files", [decoder_key(), step.decoding], {}).folder
        images, sizes = _identify(space.cluster, stamps, images)
    for store, found in shards.items():
        images = store.locate(images, found)
    is_missing = ~np.all([it.holds(images) for it in step.stores], axis=0) & images.has("fault", "")
    rows = np.flatnonzero(is_missing := is_missing if where is None else is_missing & where)

    if following is None:
        # A file that has the size of one that is gone may well be that one, moved or touched.
        if (is_new := is_missing & ~np.isin(images.column("size"), sizes)).any():
            check(images[is_new])
        stored = np.sort(reduce(np.intersect1d, (contents_of(shards[it]) for it in step.stores)))
        order = images.reading_order()
        per_slot = _REMOTE_TASKS_PER_SLOT if space.cache.folder.is_remote else _TASKS_PER_SLOT
        tasks = cut_by_bytes(space.cluster, images, order[is_missing[order]], per_slot)
        del order
        outcomes = map_step(space.cluster, step, images, tasks, stamps, stored)
        images = _absorb(images, tasks, outcomes, shards)
        space.cache.note_images(images.column("stamp"), images.column("content"))
    elif len(rows := rows[np.unique(images.column("content")[rows], return_index=True)[1]]):
        check(images[rows])
        tasks = cut_by_shard(following, images, rows, size)
        for _, written in map_step(space.cluster, step, images, tasks):
            for store, shard in written:
                shards[store].append(shard)
    for store, found in shards.items() if len(rows) else ():
        images = store.locate(images, found)
    return images


def map_step(
    cluster: Cluster,
    step: Step,
    images: ImageTable,
    tasks: Sequence[Integers],
    stamps: Folder | None = None,
    stored: Integers | None = None,
) -> Iterator[Outcome]:
    """Run a step on each list of rows, with no look-up, and isolate files on which workers die.

    Dask blames every task that a dying worker held. So a blamed task's files are tried one at a
    time, and it is run again without those on which workers died. The cause may have been another,
    such as a worker's size, so nothing is remembered of them.
    """
    if not tasks:
        return
    cluster.reporter.expect(sum(map(len, tasks)), "images")
    killers = []

    # Dask may blame a death on a shared value too, for good. So each is shared anew after one.
    def share() -> tuple[object, ...]:
        return cluster.share(step), stamps, cluster.share(stored)

    def rescue(files: ImageTable) -> Outcome:
        trial, faults = cluster.share(unstored := replace(step, stores=())), {}
        for row, file in enumerate(files):
            try:
                cluster.gather(cluster.submit(run_step, files[row : row + 1], trial))
            except KilledWorkerError:
                killers.append(file.path)
                if len(killers) > _MOST_KILLERS:
                    raise
                cluster.reporter.note(f"skipping {file.path!r}: {KILLED}")
                faults[row], trial = KILLED, cluster.share(unstored)
        spared = files.with_texts("fault", faults)
        outcome: Outcome = cluster.gather(cluster.submit(run_step, spared, *share()))
        return outcome

    partitions, shared = (images[rows] for rows in tasks), share()
    yield from cluster.map(run_step, partitions, *shared, rescue=rescue if step.decoding else None)


def cut_by_bytes(
    cluster: Cluster, images: ImageTable, rows: Integers, per_slot: int = _TASKS_PER_SLOT
) -> list[Integers]:
    """Cut files into tasks: enough work to dwarf a task's overhead, and enough tasks to share."""
    if not len(rows):
        return []
    count, usual = per_slot * cluster.slots(), min(_USUAL_FILES, -(-len(rows) // _FEWEST_TASKS))
    most = min(max(-(-len(rows) // count), usual, _FEWEST_FILES), _MOST_FILES)
    totals, tasks, start = np.cumsum(np.append(0, images.column("size")[rows])), [], 0
    size = min(max(totals[-1] // count, _USUAL_BYTES), _MOST_BYTES)
    while start < len(rows):
        filling = int(np.searchsorted(totals, totals[start] + size)) - start
        length = min(most, max(_FEWEST_FILES, filling))
        if len(rows) - start < (1 + _LEAST_REST) * length:
            length = len(rows) - start
        tasks.append(rows[start : (start := start + length)])
    return tasks


def cut_by_shard(store: Store, images: ImageTable, rows: Integers, size: int) -> list[Integers]:
    """Cut images into tasks of whole shards. The latest go first: they may still be in memory."""
    shards, places = store.places(images)
    rows = rows[np.lexsort((places[rows], shards.codes[rows]))]
    fewest, cuts = min(size, -(-len(rows) // 4)), [0]
    for stop in np.flatnonzero(np.diff(shards.codes[rows])) + 1:
        if stop - cuts[-1] >= fewest:
            cuts.append(int(stop))
    return np.split(rows, cuts[1:])[::-1]


def _look_up(space: Workspace, stores: Sequence[Store]) -> dict[Store, list[Shard]]:
    size, most_here = (1, 0) if space.verifies else (_RECORDS_PER_TASK, _MOST_RECORDS_HERE)
    listed, found = space.cache.folder.ask_each(lambda it: it.folder.names(), stores), {}
    for store, names in zip(stores, listed, strict=True):
        survey = partial(Store.survey, store, verifies=space.verifies)
        batches = list(batched(names, size, strict=False))
        found[store] = list(chain(*space.cluster.map_light(survey, batches, most_here)))
    return found


def _identify(cluster: Cluster, stamps: Folder, images: ImageTable) -> tuple[ImageTable, Integers]:
    """Add what each file's stamp tells. Also returns the sizes of the files that are gone."""
    names = list(batched(stamps.names(), _RECORDS_PER_TASK, strict=False))
    found = cluster.map_light(partial(read_stamps, stamps), names, _MOST_RECORDS_HERE)
    kinds = {**FACTS, "is_new": np.uint8}
    images = images.with_columns({name: np.zeros(len(images), it) for name, it in kinds.items()})
    if not (known := ImageTable.concat(filter(None, found))):
        return images, np.empty(0, int)
    places = find(images.column("stamp"), known.column("stamp"))
    (codes, faults), (own_codes, own_faults) = known.categories("fault"), images.categories("fault")
    facts = {it: np.where(places < 0, 0, known.column(it)[places]) for it in FACTS}
    codes = np.where(places < 0, own_codes, len(own_faults) + codes[places])
    images = images.with_columns({**facts, "fault": Categories(codes, [*own_faults, *faults])})
    is_gone = ~is_among(known.column("content"), np.sort(images.column("content")))
    return images, known.column("size")[is_gone]


def _absorb(
    images: ImageTable,
    tasks: Sequence[Integers],
    outcomes: Iterator[Outcome],
    shards: dict[Store, list[Shard]],
) -> ImageTable:
    """Put what the tasks found of their files into the table, and their shards into `shards`."""
    columns = {it: images.column(it).copy() for it in (*FACTS, "is_new")}
    faults: dict[int, str] = {}
    for rows, (files, written) in zip(tasks, outcomes, strict=True):
        for name, column in columns.items():
            column[rows] = files.column(name)
        for row, file in zip(rows[~files.has("fault", "")].tolist(), files.unusable, strict=True):
            faults[row] = file.fault
            if file.fault == REMOVED and all(exists(it) for it in (file.address, file.mask) if it):
                raise BowdistError(f"a worker cannot see {file.address}")
        for store, shard in written:
            shards[store].append(shard)
    return images.with_columns(columns).with_texts("fault", faults)

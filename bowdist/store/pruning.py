"""Removing from a cache what no finished run uses, down to single images' rows."""

import re
import socket
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any, get_args

import numpy as np

from bowdist.arrays import Integers
from bowdist.errors import DamagedDataError, DiskFullError
from bowdist.storage.files import PARTIAL
from bowdist.storage.folder import Folder
from bowdist.store.cache import ARRAYS, Cache, Kind, read_value
from bowdist.store.shards import Shard, Store, find_in
from bowdist.store.stamps import prune_stamps

# `--cache` may name a folder that holds other things too.
_KINDS = "|".join([*get_args(Kind.__value__), "predictions"])  # The last is of format 1.
_OURS = re.compile(
    rf"({_KINDS})/([0-9a-f]{{32}}(/|\.npz$)|\w+{PARTIAL}$)|{ARRAYS}/[0-9a-f]{{16}}\.ppm"
)

# Tells a user of the cache, by its address, of the shards that each of its stores now has.
type Notify = Callable[[str | None, Mapping[str, Sequence[Shard]]], None]


def prune_cache(
    cache: Cache,
    notify: Notify,
    *,
    least_live: float = 1,
    spared: Collection[str] = (),
    dry_run: bool = False,
) -> int:
    """Remove what is not used, and return its size in bytes.

    A shard whose share of live rows is under `least_live` is written again without the dead ones.
    The `spared` folders are left as they are.
    """
    with cache.lease(shared=False):
        uses, files = _uses(cache), cache.folder.sizes()
        shards, live = _live_rows(cache, uses)
        kept = {*spared, *live, *(name for use in uses for name in use["values"])}
        kept |= {name for use in uses for name in use["stores"] if name.startswith("files/")}
        unused = {
            path: size
            for path, size in files.items()
            if _OURS.match(path)
            if path.endswith(PARTIAL)
            or kept.isdisjoint([path, *map(str, PurePosixPath(path).parents)])
        }
        if not dry_run:  # First, since the rest needs room.
            cache.folder.remove_all(unused)

        shares = {name: len(rows) / len(shards[name].contents) for name, rows in live.items()}
        shares = {k: it for k, it in shares.items() if it < least_live and k not in spared}
        replaced: dict[str, float] = {}
        with suppress(DiskFullError):
            for name, share in shares.items():
                if not dry_run:
                    store, _, shard = name.rpartition("/")
                    with suppress(DamagedDataError):  # Then it goes whole, and is computed again.
                        Store(cache.folder / store, {}).rewrite(shard, sorted(live[name]))
                replaced[name] = share
            replaced |= _prune_stamps(cache, uses, files.keys() - unused.keys(), dry_run)
        outdated = {
            path: size * (1 - replaced[name])
            for path, size in files.items()
            if (name := "/".join(path.split("/")[:3])) in replaced
        }
        if not dry_run and outdated:
            try:
                for use in uses:
                    notify(use["user"], _shards_of(cache, use, without=replaced))
            except DiskFullError:  # The old shards are still needed.
                return sum(unused.values())
            cache.folder.remove_all(outdated)
    return sum(unused.values()) + round(sum(outdated.values()))


def _uses(cache: Cache) -> list[dict[str, Any]]:
    def is_gone(user: str | None, host: str) -> bool:
        """A folder on another machine's disk cannot be looked for."""
        can_tell = user and (Folder(user).is_remote or host == socket.gethostname())
        return bool(can_tell) and not Folder(str(user)).names()

    uses = filter(None, map(partial(read_value, cache.users), cache.users.names()))
    return [it for it in uses if not is_gone(it["user"], it["host"])]


def _shards_of(
    cache: Cache, use: Mapping[str, Any], without: Collection[str] = ()
) -> dict[str, list[Shard]]:
    found = {}
    for name, arrays in use["stores"].items():
        if not name.startswith("files/"):
            store = Store(cache.folder / name, arrays)
            names = [it for it in store.folder.names() if f"{name}/{it}" not in without]
            found[name] = store.survey(names)
    return found


def _live_rows(
    cache: Cache, uses: Sequence[Mapping[str, Any]]
) -> tuple[dict[str, Shard], dict[str, Integers]]:
    """Find the shards that any run would read, by their paths, and those rows of each."""
    shards, live = {}, defaultdict[str, Integers](lambda: np.empty(0, int))
    for use in uses:
        for store, own in _shards_of(cache, use).items():
            numbers, rows, _ = find_in(own, use["contents"])
            order = np.argsort(numbers)
            parts = np.split(rows[order], np.searchsorted(numbers[order], np.arange(len(own))))
            for shard, found in zip(own, parts[1:], strict=True):
                if len(found):
                    shards[name := f"{store}/{shard.name}"] = shard
                    live[name] = np.union1d(live[name], found)
    return shards, dict(live)


def _prune_stamps(
    cache: Cache, uses: Sequence[Mapping[str, Any]], paths: Collection[str], dry_run: bool
) -> dict[str, float]:
    """Return the live share of each partition that has been replaced."""
    stamps = np.unique(np.concatenate([np.empty(0, np.uint64), *(it["stamps"] for it in uses)]))
    shares = {}
    for path in paths:
        if path.startswith("files/") and _OURS.match(path):
            folder, _, name = path.rpartition("/")
            shares[path] = prune_stamps(cache.folder / folder, name, stamps, dry_run)
    return {path: it for path, it in shares.items() if it < 1}

"""Removing what no finished run uses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bowdist.errors import DiskFullError, InputError
from bowdist.model.upkeep import prune_versions
from bowdist.search.index import Index, advising_an_update
from bowdist.search.inverted_file import plan_segments
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.exports import relocate
from bowdist.store.pruning import prune_cache
from bowdist.store.shards import Shard
from bowdist.store.work_folder import CACHE, IMAGES, WorkFolder

_LEAST_LIVE_AT_NIGHT = 0.5  # Rewriting a shard for each dead row would copy most of the cache.


def prune_folder(path: str, keep_models: int | None, *, dry_run: bool) -> int:
    """Prune a job's folder with its cache, or a cache alone, and return the bytes removed."""
    out = WorkFolder.find(path)
    caches = [Folder.at(path), Folder.at(path) / CACHE]  # The second is a comparison's.
    if out is None and not (caches := [it for it in caches if Cache(it).users.names()]):
        raise InputError(
            f"{path} is no bowdist run or index, nor a cache that a finished run has used"
        )
    if keep_models is not None and (out is None or out.kind != "run"):
        raise InputError(f"--keep-models is for the folder of a training run, which {path} is not")
    if out is None:
        return prune_cache(Cache(caches[0]), partial(_notify, caches[0]), dry_run=dry_run)

    with out.claim(even_if_full=True):
        status, spared = out.read_status(), list[str]()
        if out.kind == "index" and (index := Index.read(out.folder)):
            # An update that died, or one of format 1, has not recorded what its catalogue uses.
            is_recorded = status["state"] == "finished" and Cache(out.folder).has_uses()
            spared = [] if is_recorded else index.catalogue().shards
        size = sum(
            prune_cache(Cache(it), partial(_notify, it), spared=spared, dry_run=dry_run)
            for it in {out.cache_folder(), out.cache_folder(status.get("cache"))}
        )
        if out.kind == "run":
            size += prune_versions(out, keep_models, dry_run=dry_run)
        if out.kind == "index" and (index := Index.read(out.folder)):
            size += _prune_index(index, dry_run=dry_run)
    return size


def _prune_index(index: Index, *, dry_run: bool) -> int:
    """Remove its earlier version, and the dropped images of its inverted file."""
    unused, folder = index.unused(), index.folder
    size = sum(unused.values())
    if dry_run:
        return size
    folder.remove_all(unused)
    if index.hamming_name:
        (_, hamming), catalogue = index.embedders(), index.catalogue()
        assert hamming
        assert catalogue.keypoints
        places = catalogue.contents, catalogue.keypoints
        kept, new = plan_segments(folder, index.segments, *places, least_live=1)
        with suppress(DiskFullError), advising_an_update():
            for segment in new:
                segment.write(folder, len(hamming.centres))
            if (names := (*kept, *(it.name for it in new))) != index.segments:
                replace(index, segments=names).publish(catalogue, None)
    return size


def prune_own_cache(out: WorkFolder) -> None:
    """Prune after a job that still holds its lock, unless other runs use its cache too."""
    if not (cache := Cache(out.cache_folder())).is_shared():
        prune_cache(cache, partial(_notify, cache.folder), least_live=_LEAST_LIVE_AT_NIGHT)


def _notify(cache: Folder, user: str | None, shards: Mapping[str, Sequence[Shard]]) -> None:
    """Point a run's image table, or an index's catalogue, at the shards that were written anew."""
    for path in [user] if user else [cache.address, cache.address.rpartition("/")[0]]:
        with suppress(PermissionError):  # Another's run mends its table when it next runs.
            if WorkFolder(path).exists():
                return relocate(Folder(path), IMAGES, shards)
        if WorkFolder(path, "index").exists() and (index := Index.read(Folder(path))):
            return index.publish(index.catalogue().relocated(shards), index)
    return None

"""Removing what no finished run uses."""

from bowdist.errors import InputError
from bowdist.model.upkeep import prune_versions
from bowdist.search.index import Index
from bowdist.storage.folder import Folder
from bowdist.store.cache import INSIDE, Cache
from bowdist.store.run_folder import RunFolder, find_work_folder
from bowdist.store.work_folder import IndexFolder


def prune_folder(path: str, keep_models: int | None, *, dry_run: bool) -> int:
    """Of a job's folder with its cache, or of a cache alone. Returns the bytes removed."""
    if (out := find_work_folder(path)) is None:
        for folder in (Folder.at(path), Folder.at(path) / INSIDE):  # The second is compare's.
            if Cache(folder).exists():
                _refuse_keeping(path, keep_models)
                return Cache(folder).prune(dry_run=dry_run)
        raise InputError(f"{path} is no bowdist run, nor a cache that a finished run has used")
    if not isinstance(out, RunFolder):
        _refuse_keeping(path, keep_models)
    with out.claim(even_if_full=True):
        caches = {out.cache(), out.cache(out.read_status().get("cache"))}
        # An update that died just after writing its catalogue has not recorded what it uses.
        index = Index.read(out.folder) if isinstance(out, IndexFolder) else None
        spared = index.catalogue().shards if index else []
        size = sum(cache.prune(spared, dry_run=dry_run) for cache in caches)
        if isinstance(out, RunFolder):
            size += prune_versions(out, keep_models, dry_run=dry_run)
    return size


def _refuse_keeping(path: str, keep_models: int | None) -> None:
    if keep_models is not None:
        raise InputError(f"--keep-models is for the folder of a training run, which {path} is not")

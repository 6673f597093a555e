"""Changing which version of a model is in use, and removing old ones."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from bowdist.errors import DiskFullError
from bowdist.model.files import find_models, read_version
from bowdist.model.history import POINTER, History, Version
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease, is_held
from bowdist.store.work_folder import WorkFolder

_OF_A_VERSION = re.compile(r"(?P<name>[0-9a-f]{32})/")


def switch_version(path: str, name: str | None) -> Version:
    """Put the named version in use, or with no name the one before the current."""
    models = find_models(path)
    with History.changing(models, repairs=name is not None) as history:
        version = history.roll_back() if name is None else history.find(name)
        read_version(models / version.name)  # A damaged one must not replace a sound one.
        history.promote(version)
    return version


@contextmanager
def using(version: Folder) -> Iterator[None]:
    """Keep pruning away from a version that workers may have yet to load."""
    models = Folder(posixpath.dirname(version.address))
    with ExitStack() as held:
        with suppress(OSError, DiskFullError):  # A model that may only be read is still of use.
            if models.read(POINTER) is not None:
                leases = _readers(models, version.name)
                held.enter_context(hold_lease(leases, version.address, shared=True))
        yield


def _readers(models: Folder, name: str) -> Folder:
    return models / "leases" / name


def prune_versions(run: WorkFolder, keep: int | None, *, dry_run: bool = False) -> int:
    """Remove unfinished versions, and return the bytes removed.

    With `keep`, also remove all but so many of the latest, the current one, the one before it and
    any that a job is using.
    """
    kept = {it.name for it in History.of_stored(run.models).versions}
    if keep and History.read(run.models).current:
        with History.changing(run.models) as history:
            latest = (it.name for it in history.versions[-keep:])
            in_use = [it for it in kept if is_held(_readers(run.models, it))]
            kept = {*filter(None, (history.current, history.previous)), *latest, *in_use}
            if not dry_run:
                history.versions = [it for it in history.versions if it.name in kept]
    unused = {
        path: size
        for path, size in run.models.sizes().items()
        if (match := _OF_A_VERSION.match(path)) and match["name"] not in kept
    }
    if not dry_run:
        run.models.remove_all(unused)
    return sum(unused.values())

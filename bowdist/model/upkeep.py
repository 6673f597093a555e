"""Changing which version of a model is in use, and removing old ones."""

import re

from bowdist.model.files import VERSION, find_models, read_version
from bowdist.model.history import History, Version
from bowdist.store.run_folder import RunFolder

_OF_A_VERSION = re.compile(r"(?P<name>[0-9a-f]{32})(/|\.json$)")


def switch_version(path: str, name: str | None) -> Version:
    """Put the named version in use, or with no name the one before the current."""
    models = find_models(path)
    with History.changing(models) as history:
        version = history.roll_back() if name is None else history.find(name)
        read_version(models / version.name)  # A damaged one must not replace a sound one.
        history.promote(version)
    return version


def prune_versions(run: RunFolder, keep: int | None, *, dry_run: bool = False) -> int:
    """Remove unfinished versions, and all but the current and the `keep` latest. Returns bytes."""
    kept = {name for name in run.models.names() if VERSION.is_in(run.models / name)}
    if keep and History.read(run.models).current:
        with History.changing(run.models) as history:
            kept = {str(history.current), *(it.name for it in history.versions[-keep:])}
            if not dry_run:
                history.versions = [it for it in history.versions if it.name in kept]
    size = 0
    for folder in (run.models, run.answers):
        unused = {
            path: it
            for path, it in folder.sizes().items()
            if (match := _OF_A_VERSION.match(path)) and match["name"] not in kept
        }
        size += sum(unused.values())
        if not dry_run:
            folder.remove_all(unused)
    return size

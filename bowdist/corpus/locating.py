"""Finding the file that a list's row means, where its path is not spelt quite as the file's is."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from bowdist.corpus.headers import quoted
from bowdist.corpus.names import IMAGE_SUFFIXES, normal, read_split_name, without_numbers
from bowdist.errors import InputError
from bowdist.storage.addresses import address_of, is_web
from bowdist.storage.files import exists
from bowdist.storage.folder import Folder

_MOST_FOLDERS = 100  # that are looked into for a list's images


class Locator:
    """Lists each folder at most once, and only for paths with accents or without a suffix."""

    def __init__(self) -> None:
        self._names_in = cache(_names_in)

    def spell(self, path: str) -> str:
        """Return the path of the one file that fits, or else the path as it is."""
        if is_web(path) or (path.isascii() and path.lower().endswith(IMAGE_SUFFIXES)):
            return path
        return self._spell(path)

    def choose(self, paths: Sequence[str]) -> str:
        """Of a row's paths from each of the list's folders, return the one that is there."""
        if len(paths) == 1:
            return self.spell(paths[0])
        found = {
            it
            for it in paths
            if normal(posixpath.basename(it)) in self._names_in(posixpath.dirname(it))
        }
        if len(found) > 1:
            raise InputError(f"it fits {quoted(sorted(found))}: --image-folder says which")
        return self.spell(min(found, default=paths[0]))

    def find_folders(self, manifest: str, paths: Sequence[str]) -> list[str]:
        """Return where these first paths of a list start: its own folder, or one in that.

        Folders whose names differ only by a number, such as `part_1` and `part_2`, count as one.
        """
        home = posixpath.dirname(manifest)
        if not paths or is_web(manifest) or any(self._is_in(home, it) for it in paths):
            return [home]
        stem = posixpath.splitext(posixpath.basename(manifest))[0]
        split = read_split_name(stem).split
        listing = Folder.at(home or ".").listing()
        names = sorted(posixpath.basename(it["name"]) for it in listing if it["type"] != "file")
        groups = defaultdict[str, list[str]](list)
        for name in names[:_MOST_FOLDERS]:
            if not split or read_split_name(name).split in (split, ""):
                groups[without_numbers(name)].append(posixpath.join(home, name))
        fitting = [
            own
            for own in groups.values()
            if all(any(self._is_in(it, path) for it in own) for path in paths)
        ]
        if len(fitting) > 1:
            choices = quoted([posixpath.basename(own[0]) for own in fitting], "or")
            raise InputError(
                f"the images of {manifest} may be in {choices}: --image-folder says which"
            )
        return fitting[0] if fitting else [home]

    def _is_in(self, folder: str, path: str) -> bool:
        with suppress(OSError):
            return exists(address_of(self.spell(posixpath.join(folder, path))))
        return False

    def _spell(self, path: str) -> str:
        folder, name = posixpath.split(path)
        if not name:
            return path
        folder = folder if folder.isascii() else self._spell(folder)
        found = self._names_in(folder).get(normal(name), [name])
        if name not in found and len(found) > 1:
            raise InputError(f"{name!r} fits {quoted(found)}: give the whole name")
        return posixpath.join(folder, name if name in found else found[0])


def _names_in(folder: str) -> dict[str, list[str]]:
    """Return a folder's names by their normal form, and its images also by their stems."""
    whole, stems = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    with suppress(OSError):
        for name in Folder.at(folder or ".").names():
            whole[normal(name)].append(name)
            if name.lower().endswith(IMAGE_SUFFIXES):
                stems[normal(posixpath.splitext(name)[0])].append(name)
    return {**stems, **whole}

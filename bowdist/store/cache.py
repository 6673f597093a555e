"""A folder of entries that runs may share, and the record of which each of them uses."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, get_args

from bowdist.storage.files import PARTIAL
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease
from bowdist.store.fingerprints import digest

type Kind = Literal[
    "descriptors",
    "codebooks",
    "words",
    "weights",
    "encoders",
    "histograms",
    "predictions",
    "illustrations",
    "scores",
    "vectors",
]

INSIDE = "cache"  # the name of a run's own cache
ARRAYS = "arrays"  # the folder of images that a program held in memory

# `--cache` may name a folder that holds other things too.
_OURS = re.compile(
    rf"({'|'.join(get_args(Kind.__value__))})/[0-9a-f]{{32}}/|{ARRAYS}/[0-9a-f]{{16}}\.ppm"
)


@dataclass(frozen=True)
class Cache:
    folder: Folder

    def share(self) -> AbstractContextManager[str]:
        """Keep pruning away. Gives the address of a file that is there meanwhile."""
        return hold_lease(self._leases, self.folder.address, shared=True)

    def record_use(self, user: Folder, entries: Iterable[Folder]) -> None:
        """Replace the list of what a finished run needs to find that it has nothing to do."""
        # A run's own cache moves with it.
        address = None if self.folder in (user, user / INSIDE) else user.address
        paths = sorted(it.address.removeprefix(f"{self.folder.address}/") for it in entries)
        use = {"user": address, "host": socket.gethostname(), "entries": paths}
        self._users.write_json(f"{digest(address)}.json", use)

    def prune(self, spared: Iterable[str] = (), *, dry_run: bool = False) -> int:
        """Remove what no finished run uses, and return its size in bytes."""
        with hold_lease(self._leases, self.folder.address, even_if_full=True):
            used = {*self._used(), *spared}
            unused = {
                path: size
                for path, size in self.folder.sizes().items()
                if _OURS.match(path)
                if path.endswith(PARTIAL) or used.isdisjoint(map(str, PurePosixPath(path).parents))
            }
            if not dry_run:
                self.folder.remove_all(unused)
        return sum(unused.values())

    def is_shared(self) -> bool:
        """Whether it has served a run besides the one that it is in."""
        return bool(set(self._users.names()) - {f"{digest(None)}.json"})

    def exists(self) -> bool:
        return bool(self._users.names())

    def _used(self) -> Iterator[str]:
        for name in self._users.names():
            use = self._users.read_json(name)
            if use and not _is_gone(use["user"], use["host"]):
                yield from use["entries"]

    @property
    def _leases(self) -> Folder:
        return self.folder / "cache-leases"  # `--cache` may be the run folder, which has its own.

    @property
    def _users(self) -> Folder:
        return Folder(self.folder.address) / "cache-users"  # synced, unlike the entries


def _is_gone(user: str | None, host: str) -> bool:
    """A folder on another machine's disk cannot be looked for."""
    if user is None or not (Folder(user).is_remote or host == socket.gethostname()):
        return False
    return not Folder(user).names()

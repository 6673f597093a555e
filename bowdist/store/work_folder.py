"""The folder of a job that can be resumed: its lock, its progress and its cache."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bowdist.corpus.images import Skipped
from bowdist.errors import DiskFullError
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease, is_held
from bowdist.store.cache import INSIDE, Cache
from bowdist.store.owned import OwnedFolder
from bowdist.store.tables import csv_bytes

_STATUS, _SKIPPED = "status.json", "skipped.csv"


class WorkFolder(OwnedFolder):
    witness = _STATUS

    def cache(self, elsewhere: str | None = None) -> Cache:
        return Cache((Folder.at(elsewhere) if elsewhere else self.folder / INSIDE).unsynced())

    @contextmanager
    def claim(self, *, even_if_full: bool = False) -> Iterator[str]:
        """Mark the folder as ours, and keep other runs out of it. Gives the lease's address."""
        with suppress(*([DiskFullError] if even_if_full else [])):
            self.mark()
        with hold_lease(self.folder / "leases", self.path, even_if_full=even_if_full) as lease:
            yield lease

    def write_skipped(self, files: Iterable[Skipped]) -> None:
        rows = [(file.path, file.reason) for file in files]
        self.folder.write(_SKIPPED, csv_bytes(("path", "reason"), rows))

    def write_status(self, status: dict[str, Any]) -> None:
        folder = self.folder.unsynced() if status["state"] == "running" else self.folder
        folder.write_json(_STATUS, status)

    def read_status(self) -> dict[str, Any]:
        is_running = is_held(self.folder / "leases")
        status = self.folder.read_json(_STATUS) or {"state": "running", "stages": {}}
        if status["state"] == "running" and not is_running:
            status["state"] = "interrupted"
        return status


class LabellingFolder(WorkFolder):
    kind = "labelling"


class IndexFolder(WorkFolder):
    kind = "index"

    def cache(self, elsewhere: str | None = None) -> Cache:
        """The vectors are the index itself, so they are in no folder that looks disposable."""
        return Cache(self.folder)

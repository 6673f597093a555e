"""The folder that a job fills: its mark, its lock, its progress and its cache."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from bowdist.errors import DiskFullError, InputError, warn
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease, is_held

type Job = Literal["run", "labelling", "index", "encoding", "deduplication", "comparison"]

FORMAT = 2
CACHE, MODELS = "cache", "model"
IMAGES, METRICS, PREDICTIONS = "images.parquet", "metrics.json", "predictions.csv"
AUDIT, REPORT, SKIPPED = "audit.csv", "report.html", "skipped.csv"

_STATUS = "status.json"
_LITTER = {".DS_Store", "lost+found"}


@dataclass(frozen=True)
class WorkFolder:
    """A folder that is told from a user's own by its mark, `KIND.json`. `path` is as given."""

    path: str
    kind: Job = "run"

    @classmethod
    def find(cls, path: str) -> WorkFolder | None:
        """Return the folder of whichever resumable job is at this path."""
        kinds: list[Job] = ["run", "labelling", "index", "encoding", "deduplication"]
        return next((it for kind in kinds if (it := cls(path, kind)).exists()), None)

    @property
    def folder(self) -> Folder:
        return Folder.at(self.path)

    @property
    def models(self) -> Folder:
        return self.folder / MODELS

    def cache_folder(self, elsewhere: str | None = None) -> Folder:
        if self.kind == "index":  # Its vectors are the index, so they must not look disposable.
            return self.folder
        return (Folder.at(elsewhere) if elsewhere else self.folder / CACHE).unsynced()

    def exists(self) -> bool:
        with self._blaming_the_path():
            if (mark := self.folder.read_json(self._mark)) is None:
                return self._has_damaged_mark()
        is_ours = mark.get("kind") == f"bowdist {self.kind}"
        if is_ours and mark["format"] > FORMAT:
            raise InputError(f"{self.path} was written by a newer bowdist")
        return is_ours

    def check_usable(self) -> None:
        """Refuse a place that holds anything else."""
        self.folder.check_writable(self.path)
        if not self.exists() and (names := set(self.folder.names()) - _LITTER):
            other = WorkFolder.find(self.path)
            content = f"a bowdist {other.kind}" if other else f"other files ({min(names)})"
            raise InputError(
                f"{self.path} is no bowdist {self.kind}, and holds {content}: "
                "choose a new or empty folder"
            )

    def mark(self) -> None:
        self.check_usable()
        mark = {"kind": f"bowdist {self.kind}", "format": FORMAT}
        with self._blaming_the_path():
            if self.folder.read_json(self._mark) != mark:
                self.folder.write_json(self._mark, mark)

    @contextmanager
    def claim(self, *, even_if_full: bool = False) -> Iterator[str]:
        """Mark the folder as ours, and keep other runs out of it. Gives the lease's address."""
        with suppress(*([DiskFullError] if even_if_full else [])):
            self.mark()
        with self.hold(even_if_full=even_if_full) as lease:
            yield lease

    def hold(self, *, even_if_full: bool = False) -> AbstractContextManager[str]:
        return hold_lease(self.folder / "leases", self.path, even_if_full=even_if_full)

    def write_status(self, status: dict[str, Any]) -> None:
        folder = self.folder.unsynced() if status["state"] == "running" else self.folder
        folder.write_json(_STATUS, status | {"time": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"})

    def read_status(self) -> dict[str, Any]:
        is_running = is_held(self.folder / "leases")
        status = self.folder.read_json(_STATUS) or {"state": "running", "stages": {}}
        if status["state"] == "running" and not is_running:
            status["state"] = "interrupted"
        return status

    @property
    def _mark(self) -> str:
        return f"{self.kind}.json"

    def _has_damaged_mark(self) -> bool:
        if (data := self.folder.read(self._mark)) is None:
            return False
        others = set(self.folder.names()) - {self._mark, *_LITTER}
        witness = "runs" if self.kind == "comparison" else _STATUS
        if is_ours := witness in others or not (others or data.strip(b"\0")):
            warn(f"{self._mark} in {self.path} is damaged; the next run writes it again")
        return is_ours

    @contextmanager
    def _blaming_the_path(self) -> Iterator[None]:
        """An object store shows a wrong bucket or key only when it is asked."""
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot use {self.path}: {error.strerror}") from error

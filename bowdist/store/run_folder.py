"""The files at the top of a run folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bowdist.corpus.addresses import filesystem_of
from bowdist.corpus.images import Side
from bowdist.errors import InputError
from bowdist.store.folder import Folder
from bowdist.store.lease import find_holder, hold_lease

FORMAT = 1
METRICS, PREDICTIONS, SKIPPED = "metrics.json", "predictions.csv", "skipped.csv"

_MARK, _SPLIT, _STATUS = "run.json", "split.json", "status.json"
_KIND = "bowdist run"


@dataclass(frozen=True)
class RunFolder:
    """`path` is as the user gave it."""

    path: str

    @property
    def folder(self) -> Folder:
        return Folder.at(self.path)

    @property
    def models(self) -> Folder:
        return self.folder / "model"

    @property
    def default_cache(self) -> Folder:
        return self.folder / "cache"

    def exists(self) -> bool:
        mark = self.folder.read_json(_MARK) or {}
        if mark.get("kind") == _KIND and mark["format"] > FORMAT:
            raise InputError(f"{self.path} was written by a newer bowdist")
        return mark.get("kind") == _KIND

    def check_usable(self) -> None:
        """Refuse a place that holds anything but a run."""
        address = self.folder.address
        if filesystem_of(address).isfile(address):
            raise InputError(f"{self.path} is a file, not a run folder")
        if not self.exists() and (names := set(self.folder.names()) - {".DS_Store", "lost+found"}):
            raise InputError(
                f"{self.path} is no bowdist run, and holds other files ({min(names)}): "
                "choose a new or empty folder"
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Mark the folder as a run, and keep other runs out of it."""
        self.check_usable()
        try:
            self.folder.write_json(_MARK, {"kind": _KIND, "format": FORMAT})
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror or error}") from error
        with hold_lease(self.folder / "leases", self.path):
            yield

    def recorded_sides(self, seed: int, test_share: float) -> dict[str, Side]:
        """The split made earlier, if it was made with the same settings."""
        split = self.folder.read_json(_SPLIT) or {}
        same = (split.get("seed"), split.get("test_share")) == (seed, test_share)
        return split["sides"] if same else {}

    def record_sides(self, sides: Mapping[str, Side], seed: int, test_share: float) -> None:
        self.folder.write_json(_SPLIT, {"seed": seed, "test_share": test_share, "sides": sides})

    def write_status(self, status: dict[str, Any]) -> None:
        self.folder.write_json(_STATUS, status)

    def read_status(self) -> dict[str, Any]:
        if not self.exists():
            raise InputError(f"{self.path} is no bowdist run")
        holder = find_holder(self.folder / "leases")
        status = self.folder.read_json(_STATUS) or {"state": "running", "stages": {}}
        if status["state"] == "running" and holder is None:
            status["state"] = "interrupted"
        return status

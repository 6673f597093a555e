"""The files at the top of a run folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from bowdist.corpus.images import Side
from bowdist.errors import InputError
from bowdist.store.folder import Folder
from bowdist.store.lease import find_holder, hold_lease
from bowdist.store.owned import OwnedFolder

METRICS, PREDICTIONS, SKIPPED = "metrics.json", "predictions.csv", "skipped.csv"

_SPLIT, _STATUS = "split.json", "status.json"


class RunFolder(OwnedFolder):
    kind = "run"

    @property
    def models(self) -> Folder:
        return self.folder / "model"

    @property
    def default_cache(self) -> Folder:
        return self.folder / "cache"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Mark the folder as a run, and keep other runs out of it."""
        self.mark()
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

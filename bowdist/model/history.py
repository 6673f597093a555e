"""A model folder's pointer: the versions that have been trained, and which of them is in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from bowdist.errors import InputError
from bowdist.store.folder import Folder
from bowdist.store.lease import hold_lease

POINTER = "current.json"
SHORT = 8  # characters of a version's name, which are enough to tell it by

_NAME = "^[0-9a-f]{32}$"


class Version(BaseModel):
    name: str = Field(pattern=_NAME)
    trained: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    content: str = ""  # a digest of the model, whose name also changes with its files' dates
    mean_class_accuracy: float | None = None
    objection: str | None = None  # why it is not to be used

    @property
    def short_name(self) -> str:
        return self.name[:SHORT]


class History(BaseModel):
    """`versions` are in the order in which they were last trained."""

    current: str | None = Field(None, pattern=_NAME)
    before: list[str] = []  # those that were in use, the latest last
    versions: list[Version] = []

    @classmethod
    def read(cls, models: Folder) -> Self:
        """Empty if the pointer is missing or damaged."""
        try:
            return cls.model_validate_json(models.read(POINTER) or b"")
        except ValidationError:
            return cls()

    @classmethod
    @contextmanager
    def changing(cls, models: Folder) -> Iterator[Self]:
        """Its lock is not the run's, so that one can go back while a training is under way."""
        with hold_lease(models / "leases", models.address):
            history = cls.read(models)
            yield history
            models.write_json(POINTER, history.model_dump(mode="json"))

    def add(self, version: Version) -> None:
        self.versions = [*(it for it in self.versions if it.name != version.name), version]
        if version.objection is None:
            self.promote(version)

    def promote(self, version: Version) -> None:
        used = (*self.before, self.current)
        self.before = [it for it in used if it and it != version.name]
        self.current, version.objection = version.name, None

    def objection_to(self, name: str) -> str | None:
        """Why a version is not in use, if it is not."""
        if name == self.current:
            return None
        if self.current is None:
            return "the model folder names no version"
        own = next((it.objection for it in self.versions if it.name == name), None)
        return own or f"version {self.current[:SHORT]} was put in use instead"

    def find(self, start: str) -> Version:
        found = [it for it in self.versions if it.name.startswith(start)]
        if len(found) != 1:
            names = ", ".join(it.short_name for it in self.versions)
            raise InputError(f"{start!r} names no single version; there are {names}")
        return found[0]

    def roll_back(self) -> Version:
        listed = {it.name: it for it in self.versions}
        if not (earlier := [it for it in self.before if it in listed]):
            raise InputError("there is no earlier version to go back to")
        self.find(self.current or "").objection = "rolled back"
        *self.before, self.current = earlier
        return listed[earlier[-1]]

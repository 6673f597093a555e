"""A model folder's pointer: the versions that have been trained, and which of them is in use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from bowdist.errors import InputError
from bowdist.storage.files import inspect, modified
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease

POINTER = "current.json"
SHORT = 8  # characters of a version's name, which are enough to tell it by

_NAME = "^[0-9a-f]{32}$"
RECORD = "model.json"


class DamagedHistoryError(InputError):
    """A pointer that is lost or unreadable, so that nothing tells which version is in use."""


class Version(BaseModel):
    name: str = Field(pattern=_NAME)
    trained: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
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
        """Empty before the first version is stored. Raises DamagedHistoryError."""
        data = models.read(POINTER)
        with suppress(ValidationError):
            history = cls.model_validate_json(data or b"")
            if history.model_fields_set == cls.model_fields.keys() and history._is_whole():
                return history
        stored = cls.of_stored(models)
        if data is None and not stored.versions:
            return stored
        names = ", ".join(it.short_name for it in stored.versions)
        remedy = f"choose one with `bowdist promote`; from the oldest, the versions are {names}"
        raise DamagedHistoryError(
            f"{(models / POINTER).address} is {'missing' if data is None else 'damaged'}: "
            f"{remedy if names else 'remove it, since there is no version to keep'}"
        )

    @classmethod
    def of_stored(cls, models: Folder) -> Self:
        """The finished versions in the folder, by the dates of their files, with none in use."""
        versions = []
        for name in filter(re.compile(_NAME).match, models.names()):
            with suppress(FileNotFoundError, NotADirectoryError):
                written = modified(inspect((models / name / RECORD).address)) or 0
                versions.append(Version(name=name, trained=datetime.fromtimestamp(written, UTC)))
        return cls(versions=sorted(versions, key=lambda it: it.trained))

    @classmethod
    def begin(cls, models: Folder) -> None:
        """Write the pointer before the first version, so that its absence later means a loss."""
        if models.read(POINTER) is None:
            models.write_json(POINTER, cls.read(models).model_dump(mode="json"))

    @classmethod
    @contextmanager
    def changing(cls, models: Folder, *, repairs: bool = False) -> Iterator[Self]:
        """Its lock is not the run's, so that one can go back while a training is under way.

        With `repairs`, a damaged pointer is made anew from the versions that are stored.
        """
        with hold_lease(models / "leases", models.address, even_if_full=True):
            try:
                history = cls.read(models)
            except DamagedHistoryError:
                if not repairs:
                    raise
                history = cls.of_stored(models)
            yield history
            models.write_json(POINTER, history.model_dump(mode="json"), even_if_full=True)

    @property
    def previous(self) -> str | None:
        """The version to which a rollback would return."""
        listed = {it.name for it in self.versions}
        return next((it for it in reversed(self.before) if it in listed), None)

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
        if (previous := self.previous) is None:
            raise InputError("there is no earlier version to go back to")
        self.find(self.current or "").objection = "rolled back"
        self.before, self.current = self.before[: self.before.index(previous)], previous
        return self.find(previous)

    def _is_whole(self) -> bool:
        """The first version that is listed is always put in use."""
        return self.current in [it.name for it in self.versions] or not (
            self.current or self.versions
        )

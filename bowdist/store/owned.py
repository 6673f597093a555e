"""Folders that bowdist fills, told from a user's own by a mark."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from bowdist.errors import InputError, warn
from bowdist.storage.folder import Folder

FORMAT = 1

_LITTER = {".DS_Store", "lost+found"}


@dataclass(frozen=True)
class OwnedFolder:
    """A folder that holds `KIND.json`. `path` is as the user gave it.

    Should that file be damaged, the `witness` beside it shows that the folder is bowdist's.
    """

    path: str

    kind: ClassVar[str]
    witness: ClassVar[str]

    @property
    def folder(self) -> Folder:
        return Folder.at(self.path)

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
            raise InputError(
                f"{self.path} is no bowdist {self.kind}, and holds other files ({min(names)}): "
                "choose a new or empty folder"
            )

    def mark(self) -> None:
        self.check_usable()
        mark = {"kind": f"bowdist {self.kind}", "format": FORMAT}
        with self._blaming_the_path():
            if self.folder.read_json(self._mark) != mark:
                self.folder.write_json(self._mark, mark)

    @property
    def _mark(self) -> str:
        return f"{self.kind}.json"

    def _has_damaged_mark(self) -> bool:
        if (data := self.folder.read(self._mark)) is None:
            return False
        others = set(self.folder.names()) - {self._mark, *_LITTER}
        is_ours = self.witness in others or not (others or data.strip(b"\0"))
        if is_ours:
            warn(f"{self._mark} in {self.path} is damaged; the next run writes it again")
        return is_ours

    @contextmanager
    def _blaming_the_path(self) -> Iterator[None]:
        """An object store shows a wrong bucket or key only when it is asked."""
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot use {self.path}: {error.strerror}") from error

"""A folder of results that runs may share, and the record of which each of them uses."""

import io
import json
import socket
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bowdist.arrays import Integers
from bowdist.storage.folder import Folder
from bowdist.storage.lease import hold_lease
from bowdist.store.keys import digest, key_of
from bowdist.store.packing import pack, unpack
from bowdist.store.shards import Store
from bowdist.store.work_folder import CACHE

type Kind = Literal[
    "listings",
    "files",
    "thumbnails",
    "patches",
    "descriptors",
    "copies",
    "codebooks",
    "words",
    "weights",
    "encoders",
    "histograms",
    "solutions",
    "folds",
    "audits",
    "illustrations",
    "scores",
    "vectors",
    "keypoints",
    "codes",
    "checkpoints",
]

_PRIVATE = "thumbnails", "words", "scores"  # stores that no other tool is meant to read

ARRAYS = "arrays"  # the folder of images that a program held in memory


@dataclass(frozen=True)
class Cache:
    """Results by their keys: stores of shards, and single values such as a codebook.

    It remembers what was asked of it, which is what pruning must leave.
    """

    folder: Folder
    _stores: dict[str, Mapping[str, int]] = field(default_factory=dict, compare=False)
    _values: set[str] = field(default_factory=set, compare=False)
    _images: list[tuple[Integers, Integers]] = field(default_factory=list, compare=False)
    _waiting: list[tuple[Kind, str, Any]] = field(default_factory=list, compare=False)

    def store(
        self, kind: Kind, inputs: Any, arrays: Mapping[str, int], dimensions: Mapping[str, str] = {}
    ) -> Store:
        """Return the store of what `inputs` give. They must be all that it depends on."""
        store = Store(self.folder / kind / key_of(inputs), arrays, dimensions, kind not in _PRIVATE)
        self._stores[store.name] = arrays
        return store

    def load(self, kind: Kind, key: str) -> Any:
        """Return a saved value, or None if it is missing or damaged."""
        self.note_use(kind, key)
        return read_value(self.folder, f"{kind}/{key}.npz")

    def note_use(self, kind: Kind, key: str) -> None:
        self._values.add(f"{kind}/{key}.npz")

    def save(self, kind: Kind, key: str, value: Any) -> None:
        write_value(self.folder, f"{kind}/{key}.npz", value)

    def save_later(self, kind: Kind, key: str, value: Any) -> None:
        """Hold a value back, since a job that is refused must have written nothing."""
        self._waiting.append((kind, key, value))

    def save_waiting(self) -> None:
        self.folder.ask_each(lambda it: self.save(*it), self._waiting)
        self._waiting.clear()

    def note_images(self, stamps: Integers, contents: Integers) -> None:
        self._images.append((stamps, contents))

    def lease(self, *, shared: bool = True) -> AbstractContextManager[str]:
        """Keep pruning away, or else keep runs away. Gives a file that is there meanwhile."""
        leases = self.folder / "cache-leases"  # `--cache` may be the run folder, which has its own.
        return hold_lease(leases, self.folder.address, shared=shared, even_if_full=not shared)

    def record_use(self, user: Folder) -> None:
        """Replace the list of what a finished run needs to find that it has nothing to do."""
        # A run's own cache moves with it.
        address = None if self.folder in (user, user / CACHE) else user.address
        stamps, contents = (np.sort(np.concatenate(it)) for it in zip(*self._images, strict=True))
        use = {"user": address, "host": socket.gethostname(), "values": sorted(self._values)}
        images = {"stamps": stamps, "contents": contents}
        write_value(self.users, f"{digest(address)}.npz", {**use, **images, "stores": self._stores})
        self.users.remove(f"{digest(address)}.json")  # as format 1 named it

    def has_uses(self) -> bool:
        """Whether any run's record of what it uses is there, and sound."""
        return any(read_value(self.users, it) for it in self.users.names())

    def is_shared(self) -> bool:
        """Whether it has served a run besides the one that it is in."""
        return any(not it.startswith(digest(None)) for it in self.users.names())

    @property
    def users(self) -> Folder:
        return Folder(self.folder.address) / "cache-users"  # synced, unlike the results


def write_value(folder: Folder, name: str, value: Any) -> None:
    content, arrays = pack(value)
    np.savez(file := io.BytesIO(), np.frombuffer(json.dumps(content).encode(), np.uint8), **arrays)  # type: ignore[arg-type]
    folder.write(name, file.getbuffer())


def read_value(folder: Folder, name: str) -> Any:
    """Return None for a file that is missing, or fails the checksums of its archive."""
    data = folder.read(name)
    try:
        arrays = np.load(io.BytesIO(data or b""), allow_pickle=False)
        if arrays.zip.testzip():  # NumPy would stop where a damaged header says, unchecked.
            return None
        return unpack(json.loads(arrays["arr_0"].tobytes()), arrays.__getitem__)
    except Exception:  # Each part of an archive has errors of its own.
        return None

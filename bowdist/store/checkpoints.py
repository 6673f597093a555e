"""Results on the way through a long stage, kept only until it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache, read_value, write_value
from bowdist.store.keys import key_of


@dataclass(frozen=True)
class Checkpoints:
    """Saves a stage that was interrupted from doing its work again. With no folder it does not."""

    folder: Folder | None = None

    def keep[Result](self, inputs: Any, compute: Callable[[], Result]) -> Result:
        """`inputs` tell this result from the stage's others. A list may come back as a tuple."""
        if self.folder is None:
            return compute()
        result: Result | None = read_value(self.folder, name := f"{key_of(inputs)}.npz")
        if result is None:
            write_value(self.folder, name, result := compute())
        return result


NO_CHECKPOINTS = Checkpoints()


@contextmanager
def checkpoints_of(cache: Cache, key: str, *, is_long: bool) -> Iterator[Checkpoints]:
    """`key` names all that the stage depends on."""
    yield Checkpoints(folder := cache.folder / "checkpoints" / key if is_long else None)
    if folder:
        cache.folder.remove_all([f"checkpoints/{key}/{it}" for it in folder.sizes()])

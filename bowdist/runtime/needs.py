"""What a job needs of its workers, and saying which of them falls short."""

import pkgutil
import posixpath
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from bowdist import __version__
from bowdist.corpus.table import ImageTable
from bowdist.errors import BowdistError, InputError, StorageError
from bowdist.storage.addresses import is_web
from bowdist.storage.files import exists

if TYPE_CHECKING:
    from distributed import Client


@cache
def code_digest() -> str:
    """Hash bowdist's source. Workers must run the driver's own, which a version would not show."""
    package = Path(__file__).parents[1]
    paths = sorted([*package.rglob("*.py"), *package.rglob("*.npz")])
    return xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in paths))


@dataclass(frozen=True)
class Needs:
    """The places that a job's workers must see, and the memory and the code that they must have."""

    places: tuple[str, ...] = ()  # which the driver can see
    memory: int = 0  # bytes, in any one worker
    shared_memory: int = 0  # bytes more, in all of them together
    code: str = field(default_factory=code_digest)

    def check_software(self, client: Client) -> None:
        """The scheduler unpickles tasks, and so it needs bowdist too."""
        # A function of the standard library is one that a process without bowdist can run.
        asking = pkgutil.resolve_name, "bowdist:__version__"
        try:
            versions = {"the scheduler": client.run_on_scheduler(*asking)}
        except ImportError as error:
            versions = {"the scheduler": error}
        answers = client.run(*asking, on_error="return")
        versions |= {f"the worker {address}": it for address, it in answers.items()}
        for name, version in versions.items():
            if isinstance(version, ImportError):
                raise InputError(f"{name} lacks bowdist: install version {__version__} there")
            if isinstance(version, str) and version != __version__:
                raise InputError(f"{name} has bowdist {version}, and this command {__version__}")

    def check_workers(self, client: Client) -> None:
        # One that leaves meanwhile is no loss, and one that joins is checked by its first task.
        for address, fault in client.run(find_fault, self, on_error="return").items():
            if isinstance(fault, StorageError):  # An outage is no fault of the call.
                raise type(fault)(f"on the worker {address}, {fault}")
            if isinstance(fault, str):
                raise InputError(f"the worker {address} {fault}")

    def check_memory(self, client: Client) -> None:
        workers = client.scheduler_info(n_workers=-1)["workers"]
        needed = self.memory + self.shared_memory // max(1, len(workers))
        for address, worker in workers.items():
            _check_memory(address, worker["memory_limit"], needed)

    def check_this_worker(self) -> None:
        from distributed import get_worker

        worker = get_worker()
        if fault := find_fault(self):
            raise BowdistError(f"the worker {worker.address} {fault}")
        _check_memory(worker.address, worker.memory_manager.memory_limit, self.memory)


def _check_memory(address: str, limit: int | None, needed: int) -> None:
    if limit and limit < needed:
        raise InputError(
            f"each worker needs about {needed / 1e9:.1f} GB, and {address} may use "
            f"{limit / 1e9:.1f} GB: give the workers more memory, "
            "or use fewer words or a recipe with shorter vectors"
        )


def memory_limit() -> int:
    """Return this machine's memory, or its container's."""
    from distributed import system  # Slow to import.

    return system.MEMORY_LIMIT


def folders_of(images: ImageTable) -> tuple[str, ...]:
    """Name the folders of the first image and its mask. Any one file may vanish during a job."""
    first = images[np.flatnonzero(images.has("fault", ""))[:1]]
    files = (it for image in first for it in (image.holder, image.mask) if it)
    return tuple(posixpath.dirname(it) for it in files if not is_web(it))


def find_fault(needs: Needs) -> str | None:
    if needs.code != code_digest():
        return f"has another build of bowdist ({__version__}): install the same on all"
    try:
        _see(needs.places)
    except (OSError, InputError) as error:
        return f"cannot see the store that this command uses: {error}"
    return None


@lru_cache(maxsize=16)
def _see(places: tuple[str, ...]) -> None:
    for place in places:
        if not exists(place):
            raise InputError(f"it finds no {place}")

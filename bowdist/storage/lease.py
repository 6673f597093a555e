"""Keeping two runs out of one folder, with no lock that outlives its holder.

A lease is an empty file, which a full disk still takes, and its name says who holds it. The holder
writes it again every few seconds. Its age is read from the storage's clock, since the machines'
own may differ.
"""

import os
import posixpath
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import xxhash

from bowdist.errors import DiskFullError, InputError, StorageError
from bowdist.storage import files
from bowdist.storage.folder import Folder

LEASE_SECONDS = 60

_ATTEMPTS = 3
_NAME = re.compile(
    r"(?P<mode>shared|sole)_(?P<machine>\w+)_(?P<pid>\d+)_(?P<started>\d+)_\w+@(?P<host>.*)"
)


@contextmanager
def hold_lease(
    leases: Folder, what: str, *, shared: bool = False, even_if_full: bool = False
) -> Iterator[str]:
    """Hold a lease on `what`, or raise InputError if another process does.

    Each contender writes its lease and then looks for others, so that at most one sees none.
    Shared leases are no rivals of each other. `even_if_full` goes on without a lease if the disk
    has no room for one. Gives the address of the lease's file, which is gone if the lease lapsed,
    as in a suspended process, and another took its place.
    """
    name, leases = _new_name(shared), leases.unsynced()
    for _ in range(_ATTEMPTS):
        with suppress(*([DiskFullError] if even_if_full else [])):
            leases.write(name)
        others = _survey(leases, name)
        rivals = [it for it, lives in others.items() if lives and not (shared and _is_shared(it))]
        if not rivals:
            break
        leases.remove(name)
        time.sleep(random.uniform(0, 0.2))  # Two that start together must not both give up.
    else:
        holder = _NAME.fullmatch(rivals[0])
        who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
        raise InputError(f"{what} is in use by another run{who}")

    released = threading.Event()

    def keep() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(OSError, StorageError):  # There are five more chances.
                if leases.read(name) is not None:
                    leases.write(name)

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        for lapsed in (other for other, lives in others.items() if not lives):
            leases.remove(lapsed)
        yield (leases / name).address
    finally:
        released.set()
        keeper.join()
        with suppress(StorageError):  # It will lapse.
            leases.remove(name)


def is_held(leases: Folder) -> bool:
    if not _times(leases):
        return False
    probe = uuid.uuid4().hex + files.PARTIAL
    with suppress(OSError, DiskFullError):  # A reader who may not write has only its own clock.
        leases.unsynced().write(probe)
    try:
        return any(_survey(leases, probe).values())
    finally:
        with suppress(OSError):
            leases.remove(probe)


def _survey(leases: Folder, own: str) -> dict[str, bool]:
    """Whether each other lease is alive. The file `own`, which is new, tells the time."""
    times = _times(leases)
    now = times.pop(own, None) or time.time()
    return {
        name: now - (written or now) < LEASE_SECONDS and not _has_died(name)
        for name, written in times.items()
        if not name.endswith(files.PARTIAL)
    }


def _times(leases: Folder) -> dict[str, float | None]:
    listed = (it for it in leases.listing() if it["type"] == "file")
    return {name: files.modified(it) for it in listed if (name := posixpath.basename(it["name"]))}


def _new_name(shared: bool) -> str:
    holder = _machine(), os.getpid(), _started(psutil.Process()), uuid.uuid4().hex
    host = re.sub(r"[^\w.]", "-", socket.gethostname(), flags=re.ASCII)[:64]
    return f"{'shared' if shared else 'sole'}_{'_'.join(map(str, holder))}@{host}"


def _is_shared(name: str) -> bool:
    return name.startswith("shared_")


def _has_died(name: str) -> bool:
    """Whether the holder was a process of this machine, and has ended."""
    if not (holder := _NAME.fullmatch(name)) or holder["machine"] != _machine():
        return False
    try:
        process = psutil.Process(int(holder["pid"]))
        is_another = abs(_started(process) - int(holder["started"])) > 1  # Numbers are used again.
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _started(process: psutil.Process) -> int:
    """In seconds since the machine started, which setting its clock does not change."""
    return max(0, round(float(process.create_time() - psutil.boot_time())))


def _machine() -> str:
    """A name for the processes that this one can see. Host names repeat, so they will not do."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        scope = f"{boot} {Path('/proc/self/ns/pid').readlink()} {os.getuid()}"
    except OSError:  # This is not Linux.
        scope = f"{socket.gethostname()} {uuid.getnode()}"
    return xxhash.xxh3_64_hexdigest(scope.encode())

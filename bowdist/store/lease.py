"""Keeping two runs out of one folder, with no lock that outlives its holder."""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from bowdist.errors import InputError, StorageError
from bowdist.store.folder import Folder

LEASE_SECONDS = 60

_ATTEMPTS = 3


@contextmanager
def hold_lease(leases: Folder, what: str, *, shared: bool = False) -> Iterator[str]:
    """Each contender writes a lease and then looks for others, so that at most one sees none.

    Shared leases are no rivals of each other. Gives the address of the lease's file, which is
    gone if the lease lapsed, as in a suspended process, and another took its place.
    """
    name = f"{uuid.uuid4().hex}.json"
    for _ in range(_ATTEMPTS):
        _renew(leases, name, shared)
        others = {other: _read_live(leases, other) for other in leases.names() if other != name}
        rivals = [it for it in others.values() if it and not (shared and it["shared"])]
        if not rivals:
            break
        leases.remove(name)
        time.sleep(random.uniform(0, 0.2))  # Two that start together must not both give up.
    else:
        rival = f"process {rivals[0]['pid']} on {rivals[0]['machine'][0]}"
        raise InputError(f"{what} is in use by another run ({rival})")

    released = threading.Event()

    def keep() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(OSError, StorageError):  # There are five more chances.
                if leases.read(name) is not None:
                    _renew(leases, name, shared)

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        for lapsed in (other for other, lease in others.items() if lease is None):
            leases.remove(lapsed)
        yield (leases / name).address
    finally:
        released.set()
        keeper.join()
        with suppress(StorageError):  # It will lapse.
            leases.remove(name)


def is_held(leases: Folder) -> bool:
    return any(_read_live(leases, name) for name in leases.names())


def _read_live(leases: Folder, name: str) -> dict[str, Any] | None:
    lease = leases.read_json(name)
    if lease is None or lease["expires"] < time.time():
        return None
    return lease if lease["machine"] != _machine() or _is_running(lease["pid"]) else None


def _renew(leases: Folder, name: str, shared: bool) -> None:
    holder = {"machine": _machine(), "pid": os.getpid(), "shared": shared}
    leases.write_json(name, {**holder, "expires": time.time() + LEASE_SECONDS})


def _machine() -> list[str]:
    """Containers may share a host name, but then their process numbers do not compare."""
    return [socket.gethostname(), Path("/proc/self/ns/pid").resolve().name]


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False

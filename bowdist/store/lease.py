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

import psutil

from bowdist.errors import InputError
from bowdist.store.folder import Folder

LEASE_SECONDS = 60

_ATTEMPTS = 3


@contextmanager
def hold_lease(leases: Folder, what: str) -> Iterator[None]:
    """Each contender writes a lease and then looks for others, so that at most one sees none."""
    name = f"{uuid.uuid4().hex}.json"
    for _ in range(_ATTEMPTS):
        _renew(leases, name)
        if (rival := find_holder(leases, besides=name)) is None:
            break
        leases.remove(name)
        time.sleep(random.uniform(0, 0.2))  # Two that start together must not both give up.
    else:
        raise InputError(f"{what} is in use by another run ({rival})")

    released = threading.Event()

    def keep() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(OSError):  # There are five more chances before the lease runs out.
                _renew(leases, name)

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        for lapsed in set(leases.names()) - {name}:
            leases.remove(lapsed)
        yield
    finally:
        released.set()
        keeper.join()
        leases.remove(name)


def find_holder(leases: Folder, besides: str = "") -> str | None:
    """The process that holds a lease, in words."""
    for name in leases.names():
        lease = leases.read_json(name)
        if name == besides or lease is None or lease["expires"] < time.time():
            continue
        if lease["machine"] != _machine() or _is_running(lease["pid"]):
            return f"process {lease['pid']} on {lease['machine'][0]}"
    return None


def _renew(leases: Folder, name: str) -> None:
    expires = time.time() + LEASE_SECONDS
    leases.write_json(name, {"machine": _machine(), "pid": os.getpid(), "expires": expires})


def _machine() -> list[str]:
    """Containers may share a host name, but then their process numbers do not compare."""
    return [socket.gethostname(), Path("/proc/self/ns/pid").resolve().name]


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False

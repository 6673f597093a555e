"""The faults that bowdist reports in one line, with no traceback."""

import re

_CREDENTIALS = re.compile(r"://[^/\s]*:[^/\s]*@|[?&](X-Amz-|X-Goog-|sig=|token=)", re.IGNORECASE)


class BowdistError(Exception):
    """A failure whose message names its cause."""


class InputError(BowdistError):
    """A fault in the call or in its input, which the user can mend."""


class UnreadableImageError(InputError):
    """Bytes that are no usable image. The message is the reason, without the path."""


class DamagedDataError(BowdistError):
    """Stored data that no longer matches its completion record."""


class StorageError(BowdistError):
    """A fault of a disk or an object store, and not of any one file in it."""


class PassingStorageError(StorageError):
    """One that may be gone after a while."""


class KilledWorkerError(BowdistError):
    """A task that was on each of several workers when they died."""


def refuse_credentials(text: str) -> None:
    """Paths end up in logs, tables and Prefect's database. The message does not repeat this one."""
    if _CREDENTIALS.search(text):
        raise InputError(
            "a URL holds a password or a signature: give credentials in the environment, "
            "or in the store's own settings"
        )

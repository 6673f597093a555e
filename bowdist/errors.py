"""The faults that bowdist reports in one line, with no traceback."""

import re
import warnings

_CREDENTIALS = re.compile(r"://[^/\s]*:[^/\s]*@|[?&](X-Amz-|X-Goog-|sig=|token=)", re.IGNORECASE)


class BowdistError(Exception):
    """A failure whose message names its cause."""


class InputError(BowdistError):
    """A fault in the call or in its input, which the user can mend."""


class UnknownPartError(InputError, ValueError):
    """A name that no installed part has. The arguments are the message, the noun and the name."""

    def __str__(self) -> str:
        return str(self.args[0])


class UnreadableImageError(InputError):
    """A file that gives no image. The message is the reason, without the path."""


class PassingImageError(UnreadableImageError):
    """An image that could not be read this time, through no fault of its own bytes."""


class DamagedDataError(BowdistError):
    """Stored data that no longer matches its completion record."""


class StorageError(BowdistError):
    """A fault of a disk or an object store, and not of any one file in it."""


class PassingStorageError(StorageError):
    """One that may be gone after a while."""


class DiskFullError(StorageError):
    """A disk or a quota that has no room left."""


class KilledWorkerError(BowdistError):
    """A task that was on each of several workers when they died."""


class BowdistWarning(UserWarning):
    """Something that did not stop the work, but that its user should hear of."""


def warn(text: str) -> None:
    warnings.warn(text, BowdistWarning, stacklevel=2)


def warn_unconverged(solver: str, limit: str) -> None:
    warn(f"{solver} stopped at its limit of {limit} before it converged; accuracy may be lower")


def refuse_credentials(text: str) -> None:
    """Paths end up in logs, tables and Prefect's database. The message does not repeat this one."""
    if _CREDENTIALS.search(text):
        raise InputError(
            "a URL holds a password or a signature: give credentials in the environment, "
            "or in the store's own settings"
        )

"""The faults that bowdist reports in one line, with no traceback."""


class BowdistError(Exception):
    """A failure whose message names its cause."""


class InputError(BowdistError):
    """A fault in the call or in its input, which the user can mend."""


class UnreadableImageError(InputError):
    """Bytes that are no usable image. The message is the reason, without the path."""


class DamagedDataError(BowdistError):
    """Stored data that no longer matches its completion record."""

"""Text for a terminal, on which file names and labels must stay plain."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """The text with any control characters in it spelt out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

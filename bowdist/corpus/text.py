"""The text files that describe a corpus."""

from bowdist.corpus.addresses import address_of
from bowdist.corpus.storage import read_bytes
from bowdist.errors import InputError


def read_text(path: str) -> str:
    try:
        return read_bytes(address_of(path)).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error

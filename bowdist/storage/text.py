"""Small text files that users write, such as recipes and lists of names."""

from bowdist.errors import InputError
from bowdist.storage.files import locate, read_bytes


def read_text(path: str) -> str:
    return decode_text(read_bytes(locate(path)), path)


def decode_text(data: bytes, path: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error

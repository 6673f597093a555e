"""Short names for inputs, and checksums for outputs."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bowdist.arrays import Array
from bowdist.corpus.images import ImageFile
from bowdist.store.packing import pack


def fingerprint(*inputs: Any) -> str:
    """A name for what this code computes from settings and other fingerprints."""
    return digest_of([code_digest(), inputs])


def digest_of(value: Any) -> str:
    """Of anything that can be packed."""
    content, arrays = pack(value)
    return digest([content, [checksum(array) for array in arrays.values()]])


@cache
def code_digest() -> str:
    """A version number would miss what changes between releases."""
    package = Path(__file__).parents[1]
    paths = sorted([*package.rglob("*.py"), *package.rglob("*.npz")])
    return xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in paths))


def digest(content: Any) -> str:
    """Of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())


def checksum(array: Array) -> str:
    values = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).data)
    return digest([array.dtype.str, array.shape, values])


def mark_of(data: bytes) -> int:
    """A 64-bit hash."""
    return xxhash.xxh3_64_intdigest(data)


def identify(image: ImageFile) -> str:
    """A name for one version of one file, with its mask."""
    mask = identify(image.mask) if image.mask else ""
    return _hash(f"{image.address}\0{image.stamp}\0{mask}").hexdigest()


def lot_of(image: ImageFile, seed: int) -> int:
    """A random 64-bit number that depends on nothing but the image's key and the seed."""
    return _hash(f"{seed}\0{image.key}").intdigest()


def _hash(text: str) -> xxhash.xxh3_64:
    return xxhash.xxh3_64(text.encode(errors="surrogateescape"))

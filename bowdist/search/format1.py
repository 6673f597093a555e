"""Reading the catalogue of an index of format 1, whose checksums are in the cache's records."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from bowdist.arrays import Floats
from bowdist.errors import InputError
from bowdist.model.format1 import add_tags
from bowdist.search.catalogue import VECTORS, Catalogue
from bowdist.search.codes import Codes
from bowdist.search.paths import Paths
from bowdist.search.places import Places
from bowdist.storage.folder import Folder
from bowdist.store.keys import checksum
from bowdist.store.packing import MAP, TAG
from bowdist.store.records import read_record
from bowdist.store.shard_records import RECORD, row_checksum
from bowdist.store.zarr_groups import chunk_of


def as_plain(old: dict[str, Any]) -> dict[str, Any]:
    """Tag a catalogue's content as one flat dictionary, for `migrate_catalogue`."""
    items = {key: old[key] for key in ("shards", "starts", "rows")} | old["paths"]
    items |= {key: add_tags(it) for key, it in (old["codes"] or {}).items()}
    return {TAG: MAP, "items": list(items.items())}


def migrate_catalogue(index: Folder, old: Mapping[str, Any]) -> Catalogue:
    rows, text = old["rows"], old["text"].tobytes()
    paths = Paths.of(
        (text[a:b].decode(errors="surrogateescape") for a, b in pairwise(old["stops"])), old["home"]
    )
    numbers = np.searchsorted(old["starts"], np.arange(len(rows)), side="right") - 1
    if "coder" in old:
        checksums, codes = old["marks"], Codes(old["coder"], old["learned_at"], old["bits"])
        width = len(codes.coder.origin)
    else:
        codes, parts = None, list[int]()
        for shard, own in zip(old["shards"], np.split(rows, old["starts"][1:]), strict=True):
            width = (vectors := _read_vectors(index / shard)).shape[1]
            parts += map(row_checksum, vectors[own])
        checksums = np.array(parts, np.uint64)
    places = Places(VECTORS, 2 * width, old["shards"], numbers, rows, None, checksums)
    return Catalogue(np.zeros(len(rows), np.uint64), paths, places, codes=codes)


def _read_vectors(shard: Folder) -> Floats:
    """Return a shard's array, once it has matched the checksum in its record."""
    record, data = read_record(shard, RECORD), shard.read(chunk_of(VECTORS)) or b""
    if record and len(data) == 2 * np.prod(shape := record["layouts"][VECTORS][1]):
        vectors = np.frombuffer(data, np.float16).reshape(shape)
        if checksum(vectors) == record["arrays"][VECTORS]:
            return vectors
    raise InputError(f"{shard.address} is damaged")

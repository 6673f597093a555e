"""The splits that a run folder has made: one for each seed and test share, kept for good."""

import numpy as np
import pyarrow as pa

from bowdist.arrays import Integers
from bowdist.corpus.columns import (
    Categories,
    hashes_of,
    parquet_bytes,
    read_parquet,
    text_column,
    to_arrow,
)
from bowdist.corpus.lookup import find, is_in
from bowdist.corpus.split import NONE, SPLITS, TEST, TRAIN, split_codes
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.folder import Folder

_COLUMNS = ["key", "hash", "group", "split"]
_REMEDY = "restore it, or remove it to make a new split"


def read_split(run: Folder, seed: int, test_share: float) -> ImageTable:
    """Return the `key`, `hash`, given `group` and `split` of every image that it has placed."""
    name = _name(seed, test_share)
    if (data := run.read(f"{name}.parquet")) is not None:
        try:
            return ImageTable.concat([ImageTable(read_parquet(data, _COLUMNS))])
        except ValueError as error:
            raise InputError(f"{(run / name).address}.parquet is damaged: {_REMEDY}") from error
    splits = (run.read_sound(f"{name}.json", _REMEDY) or {}).get("sides", {})  # format 1
    codes = np.array([SPLITS.index(it) for it in splits.values()], int)
    unknown = (to_arrow(np.zeros(len(splits), it)) for it in (np.uint64, np.uint32))
    return ImageTable(
        pa.table([text_column(splits), *unknown, to_arrow(Categories(codes, SPLITS))], _COLUMNS)
    )


def earlier_splits(images: ImageTable, recorded: ImageTable) -> Integers:
    """Find each image's split by its content, which a renamed file keeps, or else by its key.

    A new image has that of the user's group, even if that group's earlier images are gone.
    """
    hashes, keys = (
        np.append(it, it.dtype.type(0)) for it in (recorded.column("hash"), _keys(recorded))
    )
    by_hash, by_key = find(images.column("hash"), hashes), find(_keys(images), keys)
    is_unchanged = hashes[by_key] == images.column("hash")
    codes = np.append(split_codes(recorded), NONE)
    splits: Integers = codes[np.where(is_unchanged | (by_hash < 0), by_key, by_hash)]
    for split in TRAIN, TEST:
        groups = np.setdiff1d(recorded.column("group")[codes[:-1] == split], [0])
        splits[(splits == NONE) & is_in(images.column("group"), groups)] = split
    return splits


def record_split(
    run: Folder, seed: int, test_share: float, made: ImageTable, recorded: ImageTable
) -> None:
    """Add the images that have just been placed, if any is new."""
    now, before = (_keys(it) ^ it.column("hash") ^ it.column("group") for it in (made, recorded))
    if not is_in(now, before).all():
        made = made.with_columns({"group": made.column("group").astype(np.uint32)})
        parts = made.select(*_COLUMNS), recorded[~is_in(before, now)]
        run.write(
            f"{_name(seed, test_share)}.parquet", parquet_bytes(ImageTable.concat(parts).columns)
        )
        run.remove(f"{_name(seed, test_share)}.json")


def _keys(images: ImageTable) -> Integers:
    return hashes_of(images.columns["key"])


def _name(seed: int, test_share: float) -> str:
    return f"splits/seed{seed}-share{float(test_share)}"

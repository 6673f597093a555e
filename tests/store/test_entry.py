from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
import zarr
from bowdist.store.entry import Entry

from bowdist.arrays import Array
from bowdist.codebook.forest import Forest
from bowdist.codebook.kmeans import Centres
from bowdist.errors import DamagedDataError, InputError
from bowdist.features.extractor import Features
from bowdist.storage.folder import Folder
from bowdist.store import chunks
from bowdist.store.bundles import Bundle

DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-7]),
    "altered": lambda path: path.write_bytes(b"\1" + path.read_bytes()[1:]),
}


@pytest.fixture
def rows(random):
    return random.integers(2, 256, (1001, 12), np.uint8)


@pytest.fixture
def entry(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    stored = Entry(Folder(str(tmp_path / "odd [name]::1")))
    stored.write({"rows": rows}, note="kept")
    return stored


def test_an_entry_is_a_chunked_zarr_group(entry, rows, tmp_path):
    stored = zarr.open_group(tmp_path / entry.fingerprint, mode="r")["rows"]
    assert stored.nchunks == 4
    assert np.array_equal(stored[...], rows)
    assert np.array_equal(entry.read("rows"), rows)
    assert entry.fact("note") == "kept"


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (1,), (2501,), (7, 5, 301)])
@pytest.mark.parametrize("dtype", [bool, np.float16, np.uint64])
def test_zarr_reads_what_bowdist_does(entry, tmp_path, random, shape, dtype):
    array = random.integers(0, 3, shape[::-1]).astype(dtype).T
    entry.write({"other": array})
    for found in (entry.read("other"), zarr.open_group(tmp_path / entry.fingerprint)["other"][...]):
        np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["rows/c/1/0", "record.json"])
def test_damage_is_noticed_and_the_entry_is_no_longer_complete(entry, tmp_path, file, damage):
    DAMAGE[damage](tmp_path / entry.fingerprint / file)
    with pytest.raises(DamagedDataError):
        entry.read("rows")
    assert not entry.is_complete()


def test_writing_an_entry_again_never_hides_it_from_a_reader(entry, rows):
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(entry.write, {"rows": rows}, note="kept") for _ in range(8)]
        while not all(write.done() for write in writes):
            assert np.array_equal(entry.read("rows"), rows)
    assert [write.result() for write in writes] == [None] * 8


def test_a_record_vouches_only_for_its_own_fingerprint(entry, tmp_path):
    (tmp_path / entry.fingerprint).rename(tmp_path / "other")
    assert not Entry(Folder(str(tmp_path / "other"))).is_complete()


@dataclass
class Example:
    settings: Features
    arrays: dict[str, Array]
    numbers: tuple[float, ...]


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_dataclass_comes_back_whole(tmp_path, rows, scheme):
    entry = Entry(Folder(f"{scheme}{tmp_path}/entry"))
    entry.save(Example(Features(step=4), {"../odd": rows}, (0.1, 2)))
    loaded = entry.load(Example)
    assert (loaded.settings, loaded.numbers) == (Features(step=4), (0.1, 2))
    assert np.array_equal(loaded.arrays["../odd"], rows)


def test_a_bundle_of_another_shape_is_refused(tmp_path):
    Bundle(Forest, "model", format=1).write(Folder(str(tmp_path)), Forest(np.zeros((1, 1, 3))))
    with pytest.raises(InputError, match="another build of bowdist"):
        Bundle(Centres, "model", format=1).read(Folder(str(tmp_path)))

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.errors import DamagedDataError
from bowdist.storage.folder import Folder
from bowdist.store import reads
from bowdist.store.shards import Store

DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-7]),
    "altered": lambda path: path.write_bytes(b"\1" + path.read_bytes()[1:]),
}
CONTENTS, LENGTHS = [7, 2**64 - 1, 3, 5], [400, 0, 1, 600]


def table_of(contents):
    images = ImageTable.of(ImageFile("a", "a", "a", 0, 1) for _ in contents)
    return images.with_columns({"content": np.array(contents, np.uint64)})


def read_all(store, shard):
    return [it["rows"].tolist() for it in store.read_shard(shard.name, range(4), ["rows"])]


@pytest.fixture
def images(random):
    return [{"rows": random.integers(2, 256, (it, 12), np.uint8)} for it in LENGTHS]


@pytest.fixture
def expected(images):
    return [it["rows"].tolist() for it in images]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kind/odd [name]::1"


@pytest.fixture
def store(path):
    return Store(Folder(str(path)), {"rows": 1}, {"rows": "patch"})


@pytest.fixture
def shard(store, images):
    return store.write(dict(zip(CONTENTS, images, strict=True)))


@pytest.mark.filterwarnings("error")
def test_a_shard_is_a_zarr_group_whose_spans_lead_to_each_images_rows(store, shard, path, expected):
    group = zarr.open_group(path / shard.name, mode="r", use_consolidated=True)
    assert group["rows"].metadata.dimension_names[0] == "patch"
    assert [group["rows"][slice(*it)].tolist() for it in group["patch_span"][...]] == expected
    assert read_all(store, shard) == expected


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (2501, 1), (7, 301)])
@pytest.mark.parametrize("dtype", [bool, np.float16, np.uint64])
def test_zarr_reads_what_bowdist_does(store, path, random, shape, dtype):
    array = random.integers(0, 3, shape[::-1]).astype(dtype).T
    name = store.write({1: {"rows": array}}).name
    (own,) = store.read_shard(name, [0], ["rows"])
    for found in (own["rows"], zarr.open_group(path / name)["rows"][...]):
        np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize("limits", [(2**20, 2**16), (100, 0)], ids=["one read", "many reads"])
def test_images_are_found_by_content_in_any_order_and_any_shard(
    store, images, expected, monkeypatch, limits
):
    monkeypatch.setattr(reads, "ON_DISK", limits)
    store.write(dict(zip(CONTENTS[:3], images[:3], strict=True)))
    store.write(dict(zip(CONTENTS[3:], images[3:], strict=True)))
    order = [2, 3, 0, 0, 2, 1]
    table = table_of([*(CONTENTS[it] for it in order), 99])
    table = store.locate(table, store.survey(store.folder.names()))
    assert store.holds(table).tolist() == [True] * 6 + [False]
    assert store.lengths(table, "patch").tolist() == [*(LENGTHS[it] for it in order), 0]
    found = [it["rows"].tolist() for it in store.read(table[:6], ["rows"])]
    assert found == [expected[it] for it in order]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["rows/c/0/0", "record.json"])
@pytest.mark.parametrize("by_reading", [True, False])
def test_damage_is_noticed_and_the_shard_is_no_longer_complete(
    store, shard, path, file, damage, by_reading
):
    assert len(store.survey([shard.name], verifies=True)) == 1
    DAMAGE[damage](path / shard.name / file)
    if by_reading:
        with pytest.raises(DamagedDataError):
            read_all(store, shard)
    else:
        assert not store.survey([shard.name], verifies=True)
    assert not store.survey([shard.name])


@pytest.mark.parametrize("arrays", [{"rows": 2}, {"rows": 1, "more": 1}])
def test_a_shard_of_another_version_or_without_an_array_is_of_no_use(store, shard, arrays):
    assert not Store(store.folder, arrays).survey([shard.name])


def test_writing_a_shard_again_never_hides_it_from_a_reader(store, shard, images, expected):
    with ThreadPoolExecutor(2) as pool:
        writes = [
            pool.submit(store.write, dict(zip(CONTENTS, images, strict=True))) for _ in range(8)
        ]
        while not all(write.done() for write in writes):
            assert read_all(store, shard) == expected
    assert [write.result().name for write in writes] == [shard.name] * 8


def test_a_record_vouches_only_for_its_own_name(store, shard, path):
    (path / shard.name).rename(path / "other")
    assert not store.survey(["other"])

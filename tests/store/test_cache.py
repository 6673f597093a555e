import numpy as np
import pytest

from bowdist.codebook.forest import Forest
from bowdist.errors import InputError
from bowdist.features.sets.local import Features
from bowdist.registry import STORED, TAGS
from bowdist.storage.folder import Folder
from bowdist.store.bundles import read_bundle, write_bundle
from bowdist.store.cache import Cache


@pytest.fixture
def rows(random):
    return random.integers(2, 256, (1001, 12), np.uint8)


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_value_comes_back_whole(tmp_path, rows, scheme):
    cache = Cache(Folder(f"{scheme}{tmp_path}/odd [name]::1"))
    assert cache.load("codebooks", "key") is None
    cache.save("codebooks", "key", (Features(step=4), {"../odd": Forest(rows)}, (0.1, 2)))
    settings, parts, numbers = cache.load("codebooks", "key")
    assert (settings, numbers) == (Features(step=4), (0.1, 2))
    np.testing.assert_array_equal(parts["../odd"].nodes, rows, strict=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda it: b"",
        lambda it: it[:-7],
        lambda it: it[:5000] + b"\1" + it[5001:],
        lambda it: it.replace(b"(1001, 12)", b"(1001, 2) "),
    ],
    ids=["emptied", "cut short", "altered", "of another shape"],
)
def test_a_damaged_value_counts_as_missing(tmp_path, rows, damage):
    cache, path = Cache(Folder(str(tmp_path))), tmp_path / "codebooks/key.npz"
    cache.save("codebooks", "key", rows)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load("codebooks", "key") is None


def test_no_altered_byte_changes_a_value_or_fails_its_reader(tmp_path):
    cache, path = Cache(Folder(str(tmp_path))), tmp_path / "codebooks/key.npz"
    cache.save("codebooks", "key", np.arange(3))
    sound = path.read_bytes()
    for at, byte in enumerate(sound):
        path.write_bytes(sound[:at] + bytes([byte ^ 1]) + sound[at + 1 :])
        found = cache.load("codebooks", "key")
        assert found is None or found.tolist() == [0, 1, 2]


def test_a_damaged_record_of_use_is_none(tmp_path):
    cache = Cache(Folder(str(tmp_path)))
    cache.note_images(*np.ones((2, 1), np.uint64))
    cache.record_use(cache.folder)
    assert cache.has_uses()
    (record,) = tmp_path.glob("cache-users/*")
    record.write_bytes(b"")
    assert not cache.has_uses()


def test_a_bundle_of_another_shape_is_refused(tmp_path, rows, monkeypatch):
    folder = Folder(str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setitem(TAGS, Forest, ("forest", ("branches",)))
        write_bundle(folder, "model", Forest(rows))
    with pytest.raises(InputError, match="parts or settings of a newer bowdist"):
        read_bundle(folder, "model", migrate=None)


def test_a_bundle_names_the_part_that_is_missing(tmp_path, rows, monkeypatch):
    write_bundle(folder := Folder(str(tmp_path)), "model", Forest(rows))
    monkeypatch.delitem(STORED, "forest")
    with pytest.raises(InputError, match=r"needs the .* 'forest': install"):
        read_bundle(folder, "model", migrate=None)

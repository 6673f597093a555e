import os
import pickle

import numpy as np
import pytest

from bowdist.corpus.columns import Categories, parquet_bytes, read_parquet
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.corpus.table import KEY_RANK, ROWS_AT_ONCE, ImageTable
from bowdist.errors import InputError

NOT_UTF8 = os.fsdecode(b"caf\xe9")
FILES = [
    ImageFile("p/10/b.jpg", "/p/10/b.jpg", "10/b.jpg", 2**64 - 1, 2**40, "10", "test"),
    ImageFile("p/2/猫.jpg", "/p/2/猫.jpg", "2/猫.jpg", 2, 20, "2", "train", "", "/m/猫.png", 7),
    ImageFile("p/3/gone.jpg", "/p/3/gone.jpg", "3/gone.jpg", 3, 0, "3", "", "broken link"),
    ImageFile(f"p/{NOT_UTF8}", f"/p/{NOT_UTF8}", f"10/{NOT_UTF8}", 4, 40, "10", "train"),
    ImageFile("link.jpg", "s3://bucket/another name", "2/link.jpg", 5, 50, "2", "train"),
]


@pytest.fixture
def table():
    return ImageTable.of(FILES)


def numbered(count):
    return [ImageFile(f"{n}/a", f"/{n}/a", f"{n}/a", n, label=str(n % 7)) for n in range(count)]


@pytest.mark.parametrize("files", [[], FILES, numbered(2 * ROWS_AT_ONCE + 1)], ids=len)
def test_files_come_back_as_they_went_in(files):
    table = ImageTable.of(iter(files))
    assert (len(table), list(table)) == (len(files), files)
    assert list(pickle.loads(pickle.dumps(table))) == files
    assert list(ImageTable(read_parquet(bytes(parquet_bytes(table.columns))))) == files


def test_rows_are_taken_by_slice_mask_or_place(table):
    assert list(table[1:3]) == FILES[1:3]
    assert list(table[np.arange(5) % 2 == 0]) == FILES[::2]
    assert list(table[np.array([4, 0, 4])]) == [FILES[4], FILES[0], FILES[4]]
    assert not table[np.zeros(5, bool)]
    assert [list(it) for it in table.partitions(2)] == [FILES[:2], FILES[2:4], FILES[4:]]
    assert list(ImageTable.concat([table[3:], table[:0], ImageTable.of(FILES[:1])])) == [
        *FILES[3:],
        FILES[0],
    ]


def test_splits_and_faults_select_rows(table):
    assert [it.stamp for it in table.training] == [2, 4, 5]
    assert list(table.test) == FILES[:1]
    assert list(table.usable) == FILES[:2] + FILES[3:]
    assert list(table.skipped()) == [Skipped("p/3/gone.jpg", "broken link")]
    assert table.usable.counts("split") == {"test": 1, "train": 3}


def test_any_rows_keep_the_classes_of_the_whole_usable_corpus(table):
    table = table.by_key()
    assert [it.key for it in table] == sorted(it.key for it in FILES)
    assert table.classes == table.test.classes == ("2", "10")
    assert table.usable.labels.tolist() == [1, 1, 0, 0]
    assert pickle.loads(pickle.dumps(table.test)).labels.tolist() == [1]


def test_added_columns_follow_their_rows_and_leave_the_original_alone(table):
    more = table.with_columns(
        {"fold": np.arange(5), "label": Categories(np.array([0, 1, 0, 1, 1]), ["x", "y"])}
    )
    assert ("fold" in more, "fold" in table) == (True, False)
    assert more.training.column("fold").tolist() == [1, 3, 4]
    assert [it.label for it in more] == list("xyxyy")
    assert list(table) == FILES


def test_a_text_that_is_set_again_is_the_same_category(table):
    table = table.with_texts("fault", {0: "broken link", 2: "", 4: "too large"})
    for it in (table, pickle.loads(pickle.dumps(table)), ImageTable.concat([table[:2], table[2:]])):
        assert it.counts("fault") == {"": 3, "broken link": 1, "too large": 1}
        assert list(it.has("fault", "")) == [False, True, True, True, False]


def test_a_partition_is_sent_without_the_other_rows_folders():
    files = numbered(3000)
    assert len(pickle.dumps(ImageTable.of(files)[:3])) < 1.1 * len(
        pickle.dumps(ImageTable.of(files[:3]))
    )


def test_keys_ranks_give_any_rows_the_order_of_their_keys(table):
    ranked = table.by_key().with_columns({KEY_RANK: np.arange(5)})[np.array([3, 0, 4, 1])]
    assert ranked.key_order().tolist() == ranked.select("key").key_order().tolist() == [1, 3, 0, 2]


def test_more_paths_than_a_column_holds_are_refused(monkeypatch):
    monkeypatch.setattr("bowdist.corpus.table._MOST_KEY_BYTES", 1000)
    assert len(ImageTable.of(numbered(10))) == 10
    with pytest.raises(InputError, match="the paths of 3,000 files are over the limit"):
        ImageTable.of(numbered(3000))

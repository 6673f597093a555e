from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowdist.corpus.images import ImageFile
from bowdist.corpus.listing import hash_text
from bowdist.corpus.split import SPLITS, assign_splits, check_trainable
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.folder import Folder
from bowdist.store.splits import earlier_splits, read_split, record_split


def image(key, content, split=""):
    """In these tests an image's address is also its content."""
    return ImageFile(key, content, key, label=key.split("/")[0], split=split)


def distinct_images(*class_sizes):
    keys = [f"{label}/{n}" for label, size in enumerate(class_sizes) for n in range(size)]
    return [image(key, key) for key in keys]


def table_of(images):
    table = ImageTable.of(images).by_key()
    hashes = np.array([hash_text(it.address) for it in table], np.uint64)
    return table.with_columns({"hash": hashes, "group": hashes})


def splits(images, test_share=0.25, seed=0, earlier=()):
    table = table_of(images)
    codes = np.array([SPLITS.index(dict(earlier).get(it.key, "")) for it in table], np.int8)
    table = assign_splits(table, codes, test_share=test_share, seed=seed)
    return {image.key: image.split for image in table}


def count_tested(splits):
    return Counter(int(key.split("/")[0]) for key, split in splits.items() if split == "test")


seeded = settings(derandomize=True, deadline=None, max_examples=50)
class_sizes = st.lists(st.integers(1, 30), min_size=1, max_size=4)
shares = st.floats(0.01, 0.99)


@seeded
@given(class_sizes, shares, st.integers())
def test_each_class_gets_its_share_but_keeps_two_to_train_on(sizes, share, seed):
    tested = count_tested(splits(distinct_images(*sizes), share, seed))
    for label, size in enumerate(sizes):
        assert tested[label] == pytest.approx(min(share * size, max(size - 2, 0)), abs=0.5001)


@seeded
@given(class_sizes, shares, st.integers(0, 20))
def test_a_growing_corpus_keeps_its_splits_and_its_share(sizes, share, added):
    before = splits(distinct_images(*sizes), share)
    grown = distinct_images(*(size + added for size in sizes))
    after = splits(grown, share, earlier=before)
    assert before.items() <= after.items()
    assert count_tested(after) == count_tested(splits(grown, share))


def test_the_split_depends_on_the_seed_and_not_on_the_order():
    images = distinct_images(20, 20)
    assert splits(images) == splits(reversed(images)) != splits(images, seed=1)


def test_a_share_of_zero_trains_on_all_but_a_given_test_split():
    images = [image("a/1", "x"), image("a/2", "xx"), image("a/3", "xxx", "test")]
    result = splits(images, test_share=0, earlier={"a/1": "test", "a/3": "train"})
    assert result == {"a/1": "train", "a/2": "train", "a/3": "test"}


@pytest.mark.parametrize("share", [-0.1, 1, float("nan")])
def test_an_impossible_share_is_refused(share):
    with pytest.raises(InputError, match="test share"):
        splits([], share)


@pytest.mark.parametrize("seed", range(5))
def test_identical_images_share_a_split_even_across_classes(seed):
    images = [image(f"{label}/{n}", str(n % 10)) for label in (0, 1) for n in range(20)]
    result = splits(images, test_share=0.3, seed=seed)
    assert len({(image.address, result[image.key]) for image in images}) == 10
    assert count_tested(result) == {0: 6, 1: 6}


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_new_copy_joins_its_original(split):
    images = [image("a/new", "x"), image("a/old", "x")]
    assert splits(images, earlier={"a/old": split})["a/new"] == split


def test_a_recorded_split_follows_the_content_and_else_the_name(tmp_path):
    run = Folder.at(str(tmp_path))
    before = [image("a/1", "x", "test"), image("a/2", "y", "train"), image("a/3", "z", "test")]
    record_split(run, 0, 0.25, table_of(before), read_split(run, 0, 0.25))
    swapped = [image("a/1", "y"), image("a/2", "x")]
    now = table_of([*swapped, image("a/3", "edited"), image("a/4", "new"), image("b/moved", "z")])
    found = [SPLITS[it] for it in earlier_splits(now, read_split(run, 0, 0.25))]
    assert found == ["train", "test", "test", "", "test"]
    assert not earlier_splits(now, read_split(run, 1, 0.25)).any()


@pytest.mark.parametrize(
    ("other_splits", "message"),
    [
        ([], "at least two classes, but found only '0'"),
        (["test", "test"], "class '1' is only in the test split"),
        (["train", "test"], "class '1' has 1 training image"),
    ],
)
def test_a_corpus_that_cannot_train_is_refused(other_splits, message):
    images = [image._replace(split="train") for image in distinct_images(2)]
    images += [image(f"1/{n}", "", split) for n, split in enumerate(other_splits)]
    with pytest.raises(InputError, match=message):
        check_trainable(table_of(images))


def test_two_classes_of_two_can_train():
    check_trainable(table_of(distinct_images(2, 2)))

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowdist.corpus import split
from bowdist.corpus.images import Corpus, ImageFile
from bowdist.corpus.split import assign_sides, check_trainable
from bowdist.errors import InputError


@pytest.fixture
def reads(monkeypatch):
    """The addresses read. In these tests an image's address is also its content."""
    addresses = []

    def read_bytes(address, start, stop):
        addresses.append(address)
        return address.encode()[start:stop]

    monkeypatch.setattr(split, "read_bytes", read_bytes)
    return addresses


def image(key, content, side=None):
    return ImageFile(key, content, key, "", len(content), key.split("/")[0], side)


def distinct_images(*class_sizes):
    keys = [f"{label}/{n}" for label, size in enumerate(class_sizes) for n in range(size)]
    return [image(key, "x" * size) for size, key in enumerate(keys)]


def sides(images, test_share=0.25, seed=0, earlier=()):
    corpus = Corpus(tuple(images))
    corpus = assign_sides(corpus, test_share=test_share, seed=seed, earlier=dict(earlier))
    return {image.key: image.side for image in corpus.images}


def count_tested(sides):
    return Counter(int(key.split("/")[0]) for key, side in sides.items() if side == "test")


seeded = settings(derandomize=True, deadline=None, max_examples=50)
class_sizes = st.lists(st.integers(1, 30), min_size=1, max_size=4)
shares = st.floats(0.01, 0.99)


@seeded
@given(class_sizes, shares, st.integers())
def test_each_class_gets_its_share_but_keeps_two_to_train_on(sizes, share, seed):
    tested = count_tested(sides(distinct_images(*sizes), share, seed))
    for label, size in enumerate(sizes):
        assert tested[label] == pytest.approx(min(share * size, max(size - 2, 0)), abs=0.5001)


@seeded
@given(class_sizes, shares, st.integers(0, 20))
def test_a_growing_corpus_keeps_its_sides_and_its_share(sizes, share, added):
    before = sides(distinct_images(*sizes), share)
    grown = distinct_images(*(size + added for size in sizes))
    after = sides(grown, share, earlier=before)
    assert before.items() <= after.items()
    assert count_tested(after) == count_tested(sides(grown, share))


def test_the_split_depends_on_the_seed_and_not_on_the_order():
    images = distinct_images(20, 20)
    assert sides(images) == sides(reversed(images)) != sides(images, seed=1)


def test_a_share_of_zero_trains_on_all_but_a_given_test_split():
    images = [image("a/1", "x"), image("a/2", "xx"), image("a/3", "xxx", "test")]
    result = sides(images, test_share=0, earlier={"a/1": "test", "a/3": "train"})
    assert result == {"a/1": "train", "a/2": "train", "a/3": "test"}


@pytest.mark.parametrize("share", [-0.1, 1, float("nan")])
def test_an_impossible_share_is_refused(share):
    with pytest.raises(InputError, match="test share"):
        sides([], share)


@pytest.mark.parametrize("seed", range(5))
def test_identical_images_share_a_side_even_across_classes(reads, seed):
    images = [image(f"{label}/{n}", str(n % 10)) for label in (0, 1) for n in range(20)]
    result = sides(images, test_share=0.3, seed=seed)
    assert len({(image.address, result[image.key]) for image in images}) == 10
    assert count_tested(result) == {0: 6, 1: 6}


@pytest.mark.parametrize("side", ["train", "test"])
def test_a_new_copy_joins_its_original(reads, side):
    images = [image("a/new", "x"), image("a/old", "x")]
    assert sides(images, earlier={"a/old": side})["a/new"] == side


def test_only_files_of_a_new_images_size_are_read(reads):
    images = [image(f"a/{content}", content) for content in ["x", "y", "xx", "yy", "zzz"]]
    sides(images, earlier={"a/x": "train", "a/y": "test", "a/xx": "train"})
    assert sorted(reads) == ["xx", "yy"]


def test_only_files_that_begin_alike_are_read_to_their_end(reads):
    old, near, other = "x" * 5000, "x" * 4999 + "y", "y" * 5000
    images = [image(f"a/{n}", it) for n, it in enumerate([old, old, near, other])]
    found = sides(images, earlier={"a/0": "test"})
    assert list(found.values()) == ["test", "test", "train", "train"]
    assert Counter(reads) == {old: 4, near: 2, other: 1}


def test_files_that_vanish_are_still_placed(tmp_path):
    images = [image(f"0/{n}", str(tmp_path / str(n))) for n in range(4)]
    assert count_tested(sides(images)) == {0: 1}


@pytest.mark.parametrize(
    ("other_sides", "message"),
    [
        ([], "at least two classes, but found only '0'"),
        (["test", "test"], "class '1' is only in the test split"),
        (["train", "test"], "class '1' has 1 training image"),
    ],
)
def test_a_corpus_that_cannot_train_is_refused(other_sides, message):
    images = [replace(image, side="train") for image in distinct_images(2)]
    images += [image(f"1/{n}", "", side) for n, side in enumerate(other_sides)]
    with pytest.raises(InputError, match=message):
        check_trainable(Corpus(tuple(images)))


def test_two_classes_of_two_can_train():
    check_trainable(Corpus(tuple(distinct_images(2, 2))))

"""The user's groups: reading them, and splitting by them."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bowdist.classify.validation import deal_folds
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import assign_splits, check_groups
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError


def groups_in(source, **hints):
    groups = read_corpus(str(source), hints=Hints(**hints)).column("group").tolist()
    return [groups.index(it) if it else None for it in groups]


@pytest.fixture
def listed(tmp_path):
    for name in ("a/p1_0", "a/p1_1", "b/p1_2", "b/p2_0", "b/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.png")

    def write(header, cells):
        paths = sorted(it.relative_to(tmp_path) for it in tmp_path.glob("*/*.png"))
        rows = (f"{it},{it.parent},{cell}" for it, cell in zip(paths, cells, strict=True))
        (tmp_path / "list.csv").write_text("\n".join([f"path,label,{header}", *rows]))
        return tmp_path / "list.csv"

    return write


def test_groups_come_from_a_column_or_a_pattern(listed, tmp_path):
    cells, expected = ["é 1", " e\u0301  1", "é 1", "0", ""], [0, 0, 0, 3, None]
    assert groups_in(listed("Group", cells)) == expected
    assert groups_in(listed("group", cells), ignore_groups=True) == [None] * 5
    assert groups_in(listed("patient", cells)) == [None] * 5
    assert groups_in(listed("patient", cells), columns=("group=patient",)) == expected
    assert groups_in(listed("group", "abcde"), group_pattern=r"p\d") == expected
    assert groups_in(tmp_path, group_pattern=r"(p\d)_\d") == expected
    assert groups_in(listed("group", [*cells[:4], "z"]), columns=("label=group",)) == [None] * 5


def test_a_parquet_file_of_images_has_groups_too(tmp_path):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    columns = {"image": [file.getvalue()] * 4, "label": list("aabb"), "group": [7, 7, None, 0]}
    pq.write_table(pa.table(columns), tmp_path / "images.parquet")
    assert groups_in(tmp_path / "images.parquet") == [0, 0, None, 3]


def test_faults_are_named(listed, tmp_path):
    for hints, message in [
        ({"group_pattern": "("}, "no regular expression"),
        ({"group_pattern": "q"}, "fits no path, such as 'a/p1_0.png'"),
        ({"columns": ("group=patient",)}, "no column 'patient'"),
    ]:
        with pytest.raises(InputError, match=message):
            groups_in(listed("group", "abcde"), **hints)
    with (manifest := listed("group", "abcde")).open("a") as file:
        file.write("\nb/x.png,b,z")
    with pytest.raises(
        InputError, match=r"line 7: 'b/x\.png' is also on line 6, with another group"
    ):
        groups_in(manifest)


def table_of(labels, groups):
    pairs = enumerate(zip(labels, groups, strict=True))
    files = (
        ImageFile(f"{at}", "", f"{at:04}", label=f"{label}", group=it + 1)
        for at, (label, it) in pairs
    )
    return ImageTable.of(files).by_key()


@pytest.mark.parametrize(
    ("count", "share", "allowed"), [(1, 0, False), (2, 0, True), (2, 0.25, False), (3, 0.25, True)]
)
def test_too_few_groups_are_refused(count, share, allowed):
    images = table_of(np.arange(60) // 20, np.arange(60) % count)
    if allowed:
        check_groups(images, share, "")
        split = assign_splits(images, np.zeros(60, int), test_share=share, seed=0)
        assert len(split.test.counts("label")) == (3 if share else 0)
    else:
        with pytest.raises(
            InputError, match=f"allow no split: class '0' has {count} group.* REMEDY"
        ):
            check_groups(images, share, "REMEDY")


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 14)), min_size=1, max_size=80),
    st.integers(0, 9),
)
def test_no_split_or_fold_cuts_a_group_or_takes_a_whole_class(rows, seed):
    images = table_of(*zip(*rows, strict=True))
    labels, groups = images.labels, images.column("group")
    split = assign_splits(images, np.zeros(len(rows), int), test_share=0.25, seed=seed)
    folds = list(deal_folds(labels, np.random.default_rng(seed).permutation(len(rows)), groups))
    assert np.sum(folds, axis=0).max() <= 1
    for mask in split.has("split", "test"), *folds:
        assert not set(groups[mask]) & set(groups[~mask])
        assert set(labels[~mask]) == set(labels)


def test_groups_of_all_classes_and_of_any_size_come_near_the_share(random):
    groups = np.repeat(np.arange(40), random.integers(5, 40, 40))
    images = table_of(random.choice(3, len(groups), p=[0.8, 0.17, 0.03]), groups)
    split = assign_splits(images, np.zeros(len(groups), int), test_share=0.25, seed=0)
    assert len(split.test) / len(split) == pytest.approx(0.25, abs=0.03)
    assert len(split.test.counts("label")) == 3


def test_a_class_of_one_large_group_and_two_small_is_still_tested():
    images = table_of([0] * 30, [0] * 26 + [1, 1, 2, 2])
    for seed in range(5):
        assert len(assign_splits(images, np.zeros(30, int), test_share=0.02, seed=seed).test) > 0

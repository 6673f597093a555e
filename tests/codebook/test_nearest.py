import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowdist.codebook import nearest
from bowdist.codebook.narrow import BLAS, available_paths
from bowdist.codebook.nearest import MOST_WORDS, WordFinder
from bowdist.codebook.shortlists import Shortlists

every_path = pytest.mark.parametrize("path", available_paths())


def assert_equals_brute_force(centres, rows, path):
    distances = ((rows[:, None].astype(np.int64) - centres) ** 2).sum(axis=2)
    words, found = WordFinder(centres, path).nearest(rows)
    assert np.array_equal(words, distances.argmin(axis=1))
    assert np.array_equal(found, distances.min(axis=1))


@every_path
@given(
    words=st.integers(1, 150),
    rows=st.integers(0, 160),
    width=st.sampled_from([1, 3, 11, 47, 128, 175, 300]),
    largest=st.sampled_from([1, 2, 20, 127, 255]),
    seed=st.integers(0, 99),
)
def test_any_bytes_give_the_brute_force_word(path, words, rows, width, largest, seed):
    values = np.random.default_rng(seed).integers(0, largest + 1, (words + rows, width), np.uint8)
    assert_equals_brute_force(values[:words], values[words:], path)


@every_path
def test_the_longest_narrow_vectors_overflow_nothing(path, random, monkeypatch):
    if path != BLAS:
        monkeypatch.delattr(nearest, "_nearest_by_blas")
    values = np.zeros((400, 8), np.uint8)
    values[:, :5] = 127, 127, 127, 127, 22
    values = random.permuted(values, axis=1)
    values[[0, -1]] = 0
    assert_equals_brute_force(values[:40], values[40:], path)


@every_path
@pytest.mark.parametrize("row", [[128, 0, 0, 0, 0], [127] * 5, [255] * 5])
def test_one_wide_row_among_narrow_ones_is_still_exact(path, row, random):
    values = random.integers(0, 100, (300, 5), np.uint8)
    values[250] = row
    assert_equals_brute_force(values[:50], values[50:], path)


@every_path
def test_the_largest_codebook_can_name_its_last_word(path, random):
    centres = random.integers(0, 60, (MOST_WORDS, 8), np.uint8)
    assert_equals_brute_force(centres, centres[-3:], path)


@every_path
@pytest.mark.parametrize("largest", [2, 30, 255])
def test_shortlists_give_the_nearest_of_the_listed_words(path, largest, random):
    guides, centres, rows = np.split(random.integers(0, largest + 1, (900, 13), np.uint8), [9, 99])
    listed = random.random((9, 90)) < np.c_[np.linspace(0.1, 1, 9)]
    to_guides, distances = (
        ((rows[:, None].astype(np.int64) - it) ** 2).sum(axis=2) for it in (guides, centres)
    )
    distances[~listed[to_guides.argmin(axis=1)]] = 2**31
    words, found = WordFinder(centres, path, Shortlists(guides, listed)).nearest(rows)
    assert np.array_equal(words, distances.argmin(axis=1))
    assert np.array_equal(found, distances.min(axis=1))


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="rows of 4 values"):
        WordFinder(np.zeros((2, 4), np.uint8)).nearest(np.zeros((1, 8), np.uint8))

import numpy as np
import pytest

from bowdist.corpus.lookup import find, is_among, is_in


@pytest.mark.parametrize("kind", [np.uint64, np.uint32, np.int64, np.int32])
@pytest.mark.parametrize("count", [0, 1, 2, 63, 64, 1000])
def test_numbers_are_found_at_their_first_place(kind, count):
    random, limits = np.random.default_rng(count), np.iinfo(kind)
    spread = random.integers(limits.min, limits.max, 300, kind)
    pool = np.concatenate([spread, np.array([limits.min, limits.max, *range(300)], kind)])
    wanted, others = random.choice(pool, 500), random.choice(pool, count)
    listed = others.tolist()
    assert find(wanted, others).tolist() == [
        listed.index(it) if it in listed else -1 for it in wanted.tolist()
    ]
    assert np.array_equal(is_in(wanted, others), np.isin(wanted, others))
    assert np.array_equal(is_among(wanted, np.sort(others)), np.isin(wanted, others))

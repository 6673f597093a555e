import numpy as np
from sklearn.cluster import KMeans

from bowdist.codebook import kmeans
from bowdist.codebook.incremental import BATCHES, MOST_PASSES
from bowdist.codebook.nearest import WordFinder


def refine(seeds, rows, parts=1):
    state = kmeans.KMeans(kmeans.Centres(seeds), np.random.default_rng(0))
    while not state.has_converged:
        for batch in range(BATCHES):
            pieces = np.array_split(rows[batch::BATCHES], parts)
            state.step(batch, [state.model.total(it.copy()) for it in pieces])
    return state


def blobs(random, count=30, rows=6000):
    means = random.integers(10, 60, (count, 12))
    return (means[random.integers(count, size=rows)] + random.integers(-8, 9, (rows, 12))).astype(
        "u1"
    )


def test_totals_are_the_sums_counts_and_errors_of_each_word(random):
    rows = blobs(random, rows=500)
    distances = ((rows[:, None].astype(int) - rows[:9]) ** 2).sum(axis=2)
    members = distances.argmin(axis=1) == np.arange(9)[:, None]
    totals = kmeans.Centres(rows[:9]).total(rows)
    assert np.array_equal(totals.sums, members @ rows.astype(int))
    assert np.array_equal(totals.counts, members.sum(axis=1))
    assert np.array_equal(totals.errors, members @ distances.min(axis=1))


def test_the_codebook_is_the_same_however_the_sample_is_divided(random):
    rows = blobs(random)
    seeds = kmeans.seed_centres(rows, 40, random)
    assert np.array_equal(refine(seeds, rows).model.centres, refine(seeds, rows, 7).model.centres)


def test_it_converges_to_the_distortion_of_scikit_learn(random):
    rows = blobs(random)
    result = refine(kmeans.seed_centres(rows, 100, random), rows)
    reference = KMeans(100, n_init=1, random_state=0).fit(rows).inertia_ / len(rows)
    assert 2 < len(result.distortions) < MOST_PASSES
    assert WordFinder(result.model.centres).nearest(rows)[1].mean() < 1.03 * reference


def test_seeding_takes_every_distinct_row_before_any_twice():
    rows = np.repeat(np.arange(0, 100, 10, dtype=np.uint8), [500, *[1] * 9])[:, None]
    seeds = kmeans.seed_centres(rows, 10, np.random.default_rng(0))
    assert sorted(seeds.ravel()) == list(range(0, 100, 10))


def test_empty_words_are_refilled(random):
    rows = blobs(random)
    seeds = rows[:20].copy()
    seeds[10:] = 0
    words, _ = WordFinder(refine(seeds, rows).model.centres).nearest(rows)
    assert len(set(words)) == 20


def test_fewer_distinct_rows_than_words_end_with_no_distortion(random):
    rows = np.tile(np.array([[0, 0], [9, 9], [9, 0]], np.uint8), (40, 1))
    assert refine(kmeans.seed_centres(rows, 8, random), rows).distortions[-1] == 0

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr

from bowdist.reduction import ditc


def draw_table(seed, bins, classes):
    random = np.random.default_rng(seed)
    table = random.gamma(0.6, size=(bins, classes)) * (random.random((bins, classes)) < 0.7)
    table[0] += 1
    return table.astype(np.float32)


def information(table):
    joint = table.astype(float) / table.sum(dtype=float)
    return rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()


def merge(table, clustering):
    merged = np.zeros((clustering.size + 1, table.shape[1]))
    np.add.at(merged, clustering.clusters, table)
    return merged


@given(st.integers(0, 99), st.integers(2, 900), st.integers(2, 9), st.integers(2, 200))
def test_the_loss_never_rises_and_is_the_information_lost(seed, bins, classes, size):
    table = draw_table(seed, bins, classes)
    clustering = ditc.cluster_bins(table, size)
    merged = merge(table, clustering)
    assert np.all(np.diff(clustering.losses) < 1e-6)
    assert clustering.losses[-1] == pytest.approx(
        information(table) - information(merged), abs=1e-5
    )
    assert clustering.size == min(size, np.count_nonzero(table.sum(axis=1)))
    assert merged[:-1].sum(axis=1).all(), "no cluster is empty"
    assert np.array_equal(clustering.clusters == clustering.size, table.sum(axis=1) == 0)


def test_searching_neighbours_ends_near_the_loss_of_searching_all(random):
    table, size = draw_table(0, 20_000, 8) + np.float32(0.01), 300
    clusters = np.arange(len(table)) % size
    for _ in range(25):
        sums = merge(table, ditc.Clustering(clusters, size, []))[:-1] + 1e-9
        clusters = (table @ np.log(sums / sums.sum(axis=1, keepdims=True)).T).argmax(axis=1)
    exhaustive = information(table) - information(merge(table, ditc.Clustering(clusters, size, [])))
    assert ditc.cluster_bins(table, size).losses[-1] < 1.08 * exhaustive


def test_bins_with_one_distribution_are_merged_without_loss(random):
    kinds = np.array([[8, 1, 1], [1, 8, 1], [1, 1, 8]])[np.arange(60) % 3]
    clustering = ditc.cluster_bins((kinds * random.uniform(1, 9, (60, 1))).astype("f4"), 3)
    assert clustering.clusters.tolist() == [0, 1, 2] * 20


def test_smoothing_draws_light_bins_to_the_prior_and_keeps_their_mass():
    table = np.array([[0.01, 0], [0, 0], [1, 0], [99, 300]], np.float32)
    ditc.Ditc(size=2, smoothing=1).cluster(table)
    assert table.sum(axis=1) == pytest.approx([0.01, 0, 1, 399])
    assert table[0] / 0.01 == pytest.approx([0.25, 0.75], abs=0.01)
    assert table[2] == pytest.approx([0.625, 0.375], abs=0.01)

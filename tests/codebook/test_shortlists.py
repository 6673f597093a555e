import numpy as np
import pytest

from bowdist.codebook.kmeans import Centres, choose_guides, fit_centres


def shortlisted(sample, recall):
    exact = fit_centres(sample, 400, np.random.default_rng(0))
    guides = choose_guides(exact.centres, 400, 0)
    return exact.shortlisted(guides, exact.meetings(guides, sample), recall)


@pytest.mark.parametrize("recall", [0.8, 0.97])
def test_new_descriptors_find_their_words_on_short_lists(random, recall):
    sample, new = np.split(random.integers(0, 60, (60_000, 10), np.uint8), [50_000])
    quick = shortlisted(sample, recall)
    assert (quick.words(new) == Centres(quick.centres).words(new)).mean() > recall - 0.02
    assert quick.shortlists.listed.mean() < 0.25
    assert quick.shortlists.listed.any(axis=0).all()


def test_a_sample_of_one_descriptor_still_gives_every_descriptor_a_word(random):
    quick = shortlisted(np.full((500, 10), 7, np.uint8), 0.97)
    assert quick.words(random.integers(0, 60, (100, 10), np.uint8)).max() < 400

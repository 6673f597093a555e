"""Signatures, the inverted file and verification, each held to a plain reference."""

import numpy as np
import pytest

from bowdist.errors import DamagedDataError
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.sets.local import Features
from bowdist.search import segments
from bowdist.search.hamming import BITS, CUE, KEYPOINT, TURNS, HammingEmbedder, one_for_each_word
from bowdist.search.segments import Segment, write_segment
from bowdist.search.verification import verify
from bowdist.storage.folder import Folder
from tests.scenes import scene

FEATURES = Features(detector="hessian", most_keypoints=200)
SIGNS = np.uint64(2**BITS - 1)


def describe(number):
    picture = Picture(np.asarray(scene(number)))
    return picture, FEATURES.describe([picture], {CUE: CUES[CUE]})[0].descriptors[CUE]


def draw_keypoints(random, count, words):
    keypoints = np.frombuffer(random.bytes(count * KEYPOINT.itemsize), KEYPOINT).copy()
    keypoints["word"] = np.sort(random.integers(words, size=count))
    return keypoints


def test_a_signature_is_the_signs_of_a_words_summed_residuals():
    hamming, (picture, descriptors) = HammingEmbedder.of(FEATURES, describe(0)[1], 1), describe(1)
    keypoints, view = next(hamming.embed(picture)), hamming.views(picture)[0]
    words = view.keypoints["word"][: len(descriptors), 0]
    residuals = (descriptors.astype(int) - hamming.centres[words]) @ hamming.projection
    distances = np.linalg.norm(descriptors[:, None] * 1.0 - hamming.centres, axis=2)
    assert (words == distances.argmin(axis=1)).mean() > 0.8
    assert sorted(words) == keypoints["word"].tolist()
    assert len(set(words)) < 0.9 * len(words)
    for word, signature in zip(keypoints["word"], keypoints["signature"] & SIGNS, strict=True):
        assert signature == sum(
            1 << int(it) for it in np.flatnonzero(residuals[words == word].sum(axis=0) > 0)
        )


@pytest.fixture
def indexed(random, tmp_path):
    images = [draw_keypoints(random, it, 40) for it in (30, 0, 55, 1, 70)]
    write_segment(Folder.at(str(tmp_path)), 45, np.arange(5, dtype=np.uint64), images)
    return images


def test_votes_are_the_selective_kernel_over_the_best_turn(indexed, random, tmp_path):
    query = one_for_each_word(indexed[2])
    query["signature"] ^= np.bitwise_and.reduce(
        random.integers(2**BITS, size=(2, len(query)), dtype="u8")
    )
    query["signature"] += np.uint64(5 << BITS)
    slow = []
    for image in map(one_for_each_word, indexed):
        turns = np.zeros(TURNS)
        for one in query:
            for other in image[image["word"] == one["word"]]["signature"].tolist():
                bits = ((other ^ int(one["signature"])) % 2**BITS).bit_count()
                turn = (other >> BITS) - (int(one["signature"]) >> BITS)
                turns[turn] += (1 - 2 * bits / BITS) ** 2 * (bits <= segments._FARTHEST)
        near = turns + np.roll(turns, 1) + np.roll(turns, -1)
        sizes = np.add([len(image), len(query)], segments._FEWEST_WORDS)
        slow.append(max(near.max(), segments._UPRIGHT * near[0]) / np.sqrt(sizes.prod()))
    votes = Segment(Folder.at(str(tmp_path))).votes(query)
    np.testing.assert_allclose(votes, slow, rtol=1e-5)
    assert votes[2] > 10 * np.delete(votes, 2).max()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda it: b"",
        lambda it: it[:-1],
        lambda it: bytes(len(it)),
        lambda it: it[:9] + b"\xff" + it[10:],
    ],
)
def test_a_damaged_list_is_noticed_and_its_segment_withdrawn(indexed, tmp_path, spoil):
    (tmp_path / "postings").write_bytes(spoil((tmp_path / "postings").read_bytes()))
    every = np.zeros(45, KEYPOINT)
    every["word"] = np.arange(45)
    with pytest.raises(DamagedDataError, match="a list"):
        Segment(Folder.at(str(tmp_path))).votes(every)
    assert not (tmp_path / "segment.json").exists()


@pytest.mark.parametrize(("a", "b"), [(1, 0), (0.5j, 0), (-0.6 + 0.3j, 0.08), (1.5, 0.1j)])
def test_verification_finds_a_planted_map_among_false_matches(random, a, b):
    query, picture = draw_keypoints(random, 200, 10**4), draw_keypoints(random, 200, 10**4)
    picture[["word", "signature"]] = query[["word", "signature"]]
    query["x"][:40], query["y"][:40] = random.integers(70, 186, (2, 40))
    query["size"] = 90
    points = query["x"][:40] + 1j * query["y"][:40] - (128 + 128j)
    mapped = a * points + b * points.conj() + 120 + 130j
    picture["x"][:40], picture["y"][:40] = np.rint([mapped.real, mapped.imag])
    picture["size"][:40] = 90 - round(16 * np.log2(abs(a)))
    picture["angle"][:40] = query["angle"][:40] + np.uint8(round(np.angle(a) * 128 / np.pi) % 256)
    picture = random.permutation(picture) if b else picture
    true, false, empty = verify(
        query[:, None], [picture, draw_keypoints(random, 200, 10**4), picture[:0]]
    )
    assert len(true.inliers) == 40
    assert true.weight == pytest.approx(40, abs=1)
    np.testing.assert_allclose(true.affine[:2], (a, b), atol=0.01)
    assert max(len(false.inliers), len(empty.inliers)) <= 1


def test_a_keypoint_counts_once_however_many_it_matches(random):
    one = draw_keypoints(random, 1, 5)
    (found,) = verify(one.repeat(30)[:, None], [one.repeat(3000)[:1]])
    (other,) = verify(one[:, None], [one.repeat(5000)])
    assert (len(found.inliers), len(other.inliers)) == (1, 1)

"""Geometric verification: how many matches between two pictures one affine map explains.

Keypoints match if they share a word and have near signatures. Each of the best matches proposes a
shift, a turn and a change of size (Philbin and others, 2007). The proposal that most matches agree
with is then refitted to them as an affine map. Points are complex numbers, and a map is (a, b, c):
z -> a z + b conj(z) + c. A keypoint counts once, however many it matches.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Array, Integers, Row
from bowdist.search.hamming import BITS, SIZES_PER_OCTAVE, distance
from bowdist.simd.jit import kernel

FARTHEST = 25  # bits, in which the signatures of a match may differ

_MOST_MATCHES = 1024
_PROPOSALS = 24
_REFITS = 3
_TURN_TOLERANCE = 20  # 256ths of a turn
_SIZE_TOLERANCE = 12  # steps of a keypoint's size
_PROPOSAL_TOLERANCE = 0.35  # of the distance from the match that proposes
# In 256ths of a picture's side. Views of a scene with depth fit a map only loosely.
_LOOSE, _TIGHT = 20.0, 4.0
_TIGHT_SHARE = 0.25  # of the weight
_STIFFNESS = 0.2  # against shearing, in matches' worth
_WEIGHTS = (1 - 2 * np.arange(FARTHEST + 1) / BITS) ** 2


class Verified(NamedTuple):
    """What verification found of one picture.

    Attributes:
        weight: The inliers, each counted by how near its signatures are, from 1 down.
        inliers: The picture's keypoints that agree with the map.
        affine: From the query's points to the picture's.
    """

    weight: float
    inliers: Array
    affine: Array


def verify(query: Array, pictures: Sequence[Array]) -> list[Verified]:
    """Compare a query's (keypoints, words) KEYPOINTs with each picture's."""
    order = np.argsort(query["word"], axis=None, kind="stable")
    ranked, owners = query.ravel()[order], order // query.shape[1]
    words = np.bincount(ranked["word"].astype(np.intp) + 1, minlength=1).cumsum()
    results = []
    for picture in pictures:
        is_inlier, affine = np.zeros(len(picture), bool), np.zeros(3, complex)
        weight = _verify(ranked, owners, words, picture, is_inlier, affine)
        results.append(Verified(weight, picture[is_inlier], affine))
    return results


# A match: the two keypoints' numbers and places, how the second is turned and sized, its weight.
_MATCH = np.dtype(
    [
        *(("first", "i4"), ("second", "i4"), ("source", "c16"), ("target", "c16")),
        *(("turn", "i4"), ("shrink", "i4"), ("weight", "f8")),
    ]
)


@kernel
def _verify(
    query: Array,
    owners: Integers,
    stops: Integers,
    picture: Array,
    is_inlier: Array,
    affine: Array,
) -> float:
    matches = _match(query, owners, stops, picture)
    agrees, best, best_weight = np.zeros(len(matches), np.bool_), 0, 0.0
    used = np.zeros((2, max(len(query), len(picture))), np.uint8)
    for number in range(min(_PROPOSALS, len(matches))):
        _propose(matches[number], affine)
        weight = _agree(matches, number, affine, _LOOSE, _PROPOSAL_TOLERANCE, used, agrees)
        if weight > best_weight:
            best, best_weight = number, weight
    if not len(matches):
        return 0.0
    _propose(matches[best], affine)
    weight = _agree(matches, best, affine, _LOOSE, _PROPOSAL_TOLERANCE, used, agrees)
    for round_ in range(_REFITS):
        _refit(matches, agrees, affine)
        slack = _PROPOSAL_TOLERANCE * (_REFITS - 1 - round_) / (2 * _REFITS)
        weight = _agree(matches, best, affine, _LOOSE, slack, used, agrees)
    for tolerance in 2 * _TIGHT, _TIGHT, _TIGHT:
        _refit(matches, agrees, affine)
        tight = _agree(matches, best, affine, tolerance, 0.0, used, agrees)
    weight = (1 - _TIGHT_SHARE) * weight + _TIGHT_SHARE * tight
    for number in range(len(matches)):
        is_inlier[matches[number].second] |= agrees[number]
    return weight


@kernel
def _match(query: Array, owners: Integers, stops: Integers, picture: Array) -> Array:
    """List the matches from the nearest. `query` is sorted by word, and `stops` bound each's."""
    pairs, count = np.empty((4 * _MOST_MATCHES, 3), np.int32), 0
    starts = np.zeros(FARTHEST + 2, np.intp)
    for second in range(len(picture)):
        word = picture[second].word
        if word + 1 >= len(stops):
            continue
        # A repeated pattern would fill the list with one word.
        for first in range(stops[word], min(stops[word + 1], stops[word] + 8)):
            bits = distance(query[first].signature, picture[second].signature)
            if bits <= FARTHEST and count < len(pairs):
                pairs[count, 0], pairs[count, 1], pairs[count, 2] = first, second, bits
                starts[bits + 1] += 1
                count += 1
    starts = starts.cumsum()
    matches = np.empty(count, _MATCH)
    for number in range(count):
        first, second, bits = pairs[number, 0], pairs[number, 1], pairs[number, 2]
        match, one, other = matches[starts[bits]], query[first], picture[second]
        starts[bits] += 1
        match.first, match.second, match.weight = owners[first], second, _WEIGHTS[bits]
        match.source, match.target = complex(one.x, one.y), complex(other.x, other.y)
        match.turn = np.intp(other.angle) - np.intp(one.angle)
        match.shrink = np.intp(other.size) - np.intp(one.size)
    return matches[:_MOST_MATCHES]


@kernel
def _propose(match: Row, affine: Array) -> None:
    angle, scale = match.turn * 2 * np.pi / 256, 2 ** (-match.shrink / SIZES_PER_OCTAVE)
    affine[0], affine[1] = scale * complex(np.cos(angle), np.sin(angle)), 0
    affine[2] = match.target - affine[0] * match.source


@kernel
def _agree(
    matches: Array,
    proposer: int,
    affine: Array,
    tolerance: float,
    slack: float,
    used: Array,
    agrees: Array,
) -> float:
    """Mark the matches that agree with a map and its proposer's frames, and add their weights."""
    own, weight = matches[proposer], 0.0
    reach = (tolerance * min(1.0, abs(affine[0]))) ** 2  # in the picture that shows it larger
    used[:] = 0
    for number in range(len(matches)):
        match, agrees[number] = matches[number], False
        turn = (match.turn - own.turn + _TURN_TOLERANCE) & 255
        if turn > 2 * _TURN_TOLERANCE or abs(match.shrink - own.shrink) > _SIZE_TOLERANCE:
            continue
        mapped = affine[0] * match.source + affine[1] * match.source.conjugate() + affine[2]
        allowed = max(reach, 2.0) + slack**2 * _square(match.target - own.target)
        is_free = not (used[0, match.first] or used[1, match.second])
        if is_free and _square(mapped - match.target) <= allowed:
            used[0, match.first] = used[1, match.second] = agrees[number] = True
            weight += match.weight
    return weight


@kernel
def _refit(matches: Array, agrees: Array, affine: Array) -> None:
    """Fit a map to the matches that agree, by weighted least squares, if they are three."""
    count, mass, source, target = 0, 0.0, 0j, 0j
    for number in np.flatnonzero(agrees):
        match = matches[number]
        count, mass = count + 1, mass + match.weight
        source, target = source + match.weight * match.source, target + match.weight * match.target
    if count < 3:
        return
    source, target = source / mass, target / mass
    spread, skew, straight, mirrored = 1.0, 0j, affine[0], 0j
    for number in np.flatnonzero(agrees):
        match = matches[number]
        z, w = match.source - source, match.weight * (match.target - target)
        spread, skew = spread + match.weight * _square(z), skew + match.weight * z * z
        straight, mirrored = straight + w * z.conjugate(), mirrored + w * z
    stiffer = spread * (1 + _STIFFNESS / count)
    determinant = spread * stiffer - _square(skew)
    affine[0] = (stiffer * straight - skew.conjugate() * mirrored) / determinant
    affine[1] = (spread * mirrored - skew * straight) / determinant
    affine[2] = target - affine[0] * source - affine[1] * source.conjugate()


@kernel
def _square(point: complex) -> float:
    return point.real**2 + point.imag**2

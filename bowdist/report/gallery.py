"""The pictures of a report, from what a model sees in some of its training images."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook.mixture import Gaussians
from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.features.cues import CUES
from bowdist.features.patches import SCALE, X, Y
from bowdist.features.scaling import resize, to_gray
from bowdist.model.model import Model
from bowdist.report.pictures import blend, data_url, spread, square, strip

THUMBNAIL_SIDE = 168

_CODEBOOKS, _WORDS, _PATCHES = 4, 12, 8  # that are shown
_CANDIDATES = 24  # words of each codebook, of which those in most images are shown
_PATCH_SIDE, _LEVEL_SIDE = 36, 88
_SWATCHES = 14
_FADED, _FADING = (236, 236, 236), 0.92


@dataclass(frozen=True)
class Specimen:
    """What one image shows.

    Attributes:
        patches: By codebook, one patch of each candidate word that the image has.
        colors: (color words, 4), the summed RGB of each word's patches and their number.
        levels: The image, and what its class keeps of it at each level.
    """

    label: str
    patches: dict[str, dict[int, Bytes]]
    colors: Floats | None = None
    levels: str | None = None

    @classmethod
    def of(cls, model: Model, label: str, rgb: Bytes, mask: Bytes | None) -> Self:
        bag, encoding = model.bag(rgb, mask), model.encoder.encoding
        shown = list(dict.fromkeys((*encoding.codebooks, *encoding.plain, *model.quantisers)))
        patches = {name: _patches(model, name, bag, rgb) for name in shown[:_CODEBOOKS]}
        if not isinstance(encoding, ColorLevel):
            return cls(label, patches)
        words, depths = encoding.contexts(bag), _depths(model, encoding, label)
        small = resize(rgb, _LEVEL_SIDE, _LEVEL_SIDE)
        x, y = bag.positions.T[[X, Y]].astype(int) * _LEVEL_SIDE // 256
        colors = [np.bincount(words, it, len(depths)) for it in (*small[y, x].T, None)]
        finest = bag.positions[:, SCALE] == 0
        depth = spread(bag.positions[finest], depths[words[finest]], small)
        kept = (
            blend(small, _FADED, _FADING * (it + 1 - depth).clip(0, 1))
            for it in range(encoding.levels)
        )
        return cls(label, patches, np.column_stack(colors), data_url(strip([small, *kept])))


@dataclass(frozen=True)
class ClassColors:
    label: str
    levels: str | None  # a picture
    swatches: list[list[str]]  # for each level, some of its colors in CSS


@dataclass(frozen=True)
class Gallery:
    """Pictures are data URLs."""

    words: dict[str, list[tuple[int, str]]]  # by codebook
    colors: list[ClassColors]
    thumbnails: dict[str, str]  # by the image's key

    @classmethod
    def of(cls, model: Model, specimens: Sequence[Specimen], thumbnails: Mapping[str, str]) -> Self:
        names = specimens[0].patches if specimens else {}
        words = {name: _words([it.patches[name] for it in specimens]) for name in names}
        return cls(words, _colors(model, specimens), dict(thumbnails))


def thumbnail(rgb: Bytes) -> str:
    return data_url(square(rgb, THUMBNAIL_SIDE))


def _patches(model: Model, name: str, bag: Bag, rgb: Bytes) -> dict[int, Bytes]:
    """Of each word, the patch that counts most."""
    quantiser, words = model.quantisers[name], bag.words[name]
    ranked = np.argsort(-model.encoder.weights(bag.positions), kind="stable")
    if isinstance(rule := quantiser.rule, Gaussians):
        words = rule.mixture.likeliest(rule.basis(words.view(np.uint8)))[:, None]
    words = words[:, 0]
    candidates = np.linspace(0, quantiser.vocabulary.words - 1, _CANDIDATES).astype(int)
    ranked = ranked[np.isin(words[ranked], candidates)]
    found, firsts = np.unique(words[ranked], return_index=True)
    if not any(CUES[cue].needs_color for cue in quantiser.vocabulary.cues):
        rgb = np.dstack([to_gray(rgb)] * 3)
    shape = np.array(rgb.shape[1::-1])
    sizes, patches = model.extractor.patch_shares(*shape), {}
    for word, position in zip(found.tolist(), bag.positions[ranked[firsts]], strict=True):
        centre, half = (position[[X, Y]] + 0.5) / 256, sizes[position[SCALE]] / 2
        left, top = np.floor((centre - half).clip(0, 1) * shape).astype(int)
        right, bottom = np.ceil((centre + half).clip(0, 1) * shape).astype(int)
        patches[word] = resize(rgb[top:bottom, left:right], _PATCH_SIDE, _PATCH_SIDE)
    return patches


def _words(by_image: Sequence[Mapping[int, Bytes]]) -> list[tuple[int, str]]:
    words = sorted({word for patches in by_image for word in patches})
    tiles = {word: [it[word] for it in by_image if word in it] for word in words}
    commonest = sorted(words, key=lambda word: -len(tiles[word]))[:_WORDS]
    return [(word, data_url(strip(_evenly(tiles[word], _PATCHES)))) for word in sorted(commonest)]


def _evenly(tiles: list[Bytes], count: int) -> list[Bytes]:
    return tiles[:: max(1, len(tiles) // count)][:count]


def _colors(model: Model, specimens: Sequence[Specimen]) -> list[ClassColors]:
    encoding = model.encoder.encoding
    if not specimens or not isinstance(encoding, ColorLevel):
        return []
    sums = np.sum([it.colors for it in specimens if it.colors is not None], axis=0)
    means = sums[:, :3] / np.maximum(sums[:, 3:], 1)
    commonest = np.argsort(-sums[:, 3], kind="stable")[: np.count_nonzero(sums[:, 3])]
    pictures, classes = {it.label: it.levels for it in specimens}, []
    for label in model.classes:
        depths = _depths(model, encoding, label)[commonest]
        kept = (commonest[depths > level][:_SWATCHES] for level in range(encoding.levels))
        classes.append(ClassColors(label, pictures.get(label), [_css(means[it]) for it in kept]))
    return classes


def _depths(model: Model, encoding: ColorLevel, label: str) -> Integers:
    return encoding.depths_in(model.encoder.poolings[0].membership, model.classes.index(label))


def _css(colors: Floats) -> list[str]:
    by_hue = sorted(colors.astype(int).tolist(), key=lambda it: colorsys.rgb_to_hsv(*it))
    return [f"#{bytes(it).hex()}" for it in by_hue]

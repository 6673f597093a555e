"""The pictures of a report, from what a model sees in some of its training images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.patches import SCALE, Patches, X, Y
from bowdist.features.scaling import resize, to_gray
from bowdist.model.model import Model
from bowdist.registry import stored
from bowdist.report.color_levels import ClassColors, Levels, class_colors
from bowdist.report.pictures import data_url, square, strip

THUMBNAIL_SIDE = 168

_CODEBOOKS, _WORDS, _PATCHES = 4, 12, 8  # that are shown
_CANDIDATES = 24  # words of each codebook, of which those in most images are shown
_PATCH_SIDE = 36


@dataclass(frozen=True)
class Specimen:
    """What one image shows: by codebook, one patch of each candidate word that it has."""

    patches: dict[str, dict[int, Bytes]]
    levels: Levels | None

    @classmethod
    def of(cls, model: Model, label: str, picture: Picture) -> Self:
        (patches,), encoding = model.extractor.describe([picture]), model.encoder.encoding
        names = list(dict.fromkeys((*encoding.codebooks, *encoding.plain, *model.codebooks)))
        shown = {
            name: _patches(model, name, patches[model.codebooks[name].spec.features], picture.rgb)
            for name in names[:_CODEBOOKS]
        }
        return cls(shown, Levels.of(model, label, patches, picture.rgb))


@stored("gallery")
@dataclass(frozen=True)
class Gallery:
    """Pictures are data URLs."""

    words: dict[str, list[tuple[int, str]]]  # by codebook
    colors: list[ClassColors]
    thumbnails: dict[int, str]  # by the image's content hash

    @classmethod
    def of(cls, model: Model, specimens: Sequence[Specimen], thumbnails: Mapping[int, str]) -> Self:
        names = specimens[0].patches if specimens else {}
        words = {name: _words([it.patches[name] for it in specimens]) for name in names}
        colors = class_colors(model, [it.levels for it in specimens if it.levels])
        return cls(words, colors, dict(thumbnails))


def thumbnail(rgb: Bytes) -> str:
    return data_url(square(rgb, THUMBNAIL_SIDE))


def _patches(model: Model, name: str, described: Patches, rgb: Bytes) -> dict[int, Bytes]:
    """Cut out, for each candidate word, the patch that counts most."""
    codebook, positions = model.codebooks[name], described.positions
    features = model.extractor.sets[codebook.spec.features]
    ranked = np.argsort(-model.encoder.weights[codebook.spec.features](positions), kind="stable")
    words = codebook.words(described)[:, 0]
    candidates = np.linspace(0, codebook.spec.words - 1, _CANDIDATES).astype(int)
    ranked = ranked[np.isin(words[ranked], candidates)]
    found, firsts = np.unique(words[ranked], return_index=True)
    if not any(CUES[cue].needs_color for cue in codebook.spec.cues):
        rgb = np.dstack([to_gray(rgb)] * 3)
    shape = np.array(rgb.shape[1::-1])
    sizes, patches = features.patch_shares(*shape), {}
    for word, position in zip(found.tolist(), positions[ranked[firsts]], strict=True):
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

"""The color-name descriptor of van de Weijer, Schmid, Verbeek and Larlus (2009).

Each pixel votes with its probabilities of the eleven basic color names. The table that comes with
bowdist is `derive_probabilities` of the xkcd color survey (Randall Munroe, CC0), stored so that no
library's update can change what a saved model sees.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.features.color_tables import COLORS, ColorTable, table_colors
from bowdist.features.cue import Cue
from bowdist.features.lattice import PEAK
from bowdist.features.symmetry import Symmetry

NAMES = (
    *("black", "blue", "brown", "grey", "green", "orange"),
    *("pink", "purple", "red", "white", "yellow"),
)
WIDTH = len(NAMES)
LENGTH = PEAK  # one name can take a whole patch

_BANDWIDTH = 12  # in CIELAB
_COUNT_EXPONENT = 0.7  # the survey has many more greens than whites


def color_name_table(probabilities: Bytes) -> ColorTable:
    """Make the descriptor for a (32768, 11) table of probabilities in 255ths."""
    return ColorTable(probabilities / 255, np.ones(COLORS), LENGTH)


@cache
def default_table() -> ColorTable:
    return color_name_table(stored_probabilities())


def stored_probabilities() -> Bytes:
    """The (32768, 11) table, in 255ths."""
    with (files(__package__) / "color_names.npz").open("rb") as file:
        probabilities: Bytes = np.load(file)["probabilities"]
    return probabilities


def derive_probabilities(survey: Mapping[str, tuple[float, float, float]]) -> Bytes:
    """A kernel density for each name, from the surveyed colors whose last word it is."""
    colors = _to_lab(table_colors())
    densities = np.empty((COLORS, WIDTH))
    for column, name in enumerate(NAMES):
        examples = _to_lab(np.array([rgb for it, rgb in survey.items() if it.split()[-1] == name]))
        distances = ((colors[:, None] - examples) ** 2).sum(axis=2, dtype=np.float64)
        kernels = np.exp(-distances / (2 * _BANDWIDTH**2))
        densities[:, column] = kernels.sum(axis=1) / len(examples) ** _COUNT_EXPONENT
    table: Bytes = np.rint(255 * densities / densities.sum(axis=1, keepdims=True)).astype(np.uint8)
    return table


def _to_lab(rgb: Floats) -> Floats:
    return np.asarray(cv2.cvtColor(rgb.astype(np.float32)[None], cv2.COLOR_RGB2Lab)[0], np.float32)


def _describe(rgb: Bytes, stride: int) -> Bytes:
    return default_table().describe(rgb, stride)


CUES = {"color-names": Cue(_describe, Symmetry.unmoved(WIDTH), length=LENGTH)}

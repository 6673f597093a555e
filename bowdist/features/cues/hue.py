"""The HUE descriptor of van de Weijer and Schmid (2006).

Each pixel votes, with its saturation, for the 36 bins around its hue in the opponent color plane.
Its intensity joins the mass and casts no vote, so that a gray patch stays near zero.
"""

from functools import cache

import numpy as np

from bowdist.features.color_tables import ColorTable, table_colors
from bowdist.features.cue import Cue
from bowdist.features.lattice import LENGTH
from bowdist.features.symmetry import Symmetry

WIDTH = 36
SMOOTHING = 2.0  # in bins; also keeps every value of a pure hue below the peak

_STEPS = 40  # of hue in a bin


@cache
def hue_table() -> ColorTable:
    red, green, blue = table_colors().T.astype(np.float32)
    first, second = (red - green) / np.sqrt(2), (red + green - 2 * blue) / np.sqrt(6)
    saturation = np.hypot(first, second)
    hues = np.rint(np.arctan2(second, first) * (WIDTH * _STEPS / (2 * np.pi))).astype(int)
    offsets = np.arange(WIDTH * _STEPS)[:, None] / _STEPS - np.arange(WIDTH)
    bumps = np.exp(-0.5 * (((offsets + WIDTH / 2) % WIDTH - WIDTH / 2) / SMOOTHING) ** 2)
    votes = (bumps / bumps.sum(axis=1, keepdims=True)).astype(np.float32)[hues]
    votes *= saturation[:, None]
    return ColorTable(votes, saturation + (red + green + blue) / 3, LENGTH)


CUES = {"hue": Cue(lambda rgb, stride: hue_table().describe(rgb, stride), Symmetry.unmoved(WIDTH))}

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


@cache
def hue_table() -> ColorTable:
    red, green, blue = table_colors().T.astype(np.float32)
    first, second = (red - green) / np.sqrt(2), (red + green - 2 * blue) / np.sqrt(6)
    saturation = np.hypot(first, second)
    offset = np.arctan2(second, first)[:, None] * WIDTH / (2 * np.pi) - np.arange(WIDTH)
    distance = (offset + WIDTH / 2) % WIDTH - WIDTH / 2
    shares = np.exp(-0.5 * (distance / SMOOTHING) ** 2)
    votes = shares * (saturation / shares.sum(axis=1))[:, None]
    return ColorTable(votes, saturation + (red + green + blue) / 3, LENGTH)


CUES = {"hue": Cue(lambda rgb, stride: hue_table().describe(rgb, stride), Symmetry.unmoved(WIDTH))}

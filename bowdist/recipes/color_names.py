"""A user's own color-name table: the `w2c.mat` of van de Weijer and others, or one like it."""

import io

import numpy as np

from bowdist.arrays import Bytes
from bowdist.errors import InputError
from bowdist.features.color_tables import COLORS
from bowdist.features.cues.color_names import WIDTH
from bowdist.storage.addresses import address_of, reason_for
from bowdist.storage.files import read_bytes


def read_color_names(path: str) -> Bytes:
    """Read a MATLAB file's (32768, 11) color-name probabilities, in 255ths."""
    import scipy.io  # Slow to import, and seldom needed.

    try:
        data = read_bytes(address_of(path))
    except OSError as error:
        raise InputError(f"cannot read the color names {path}: {reason_for(error)}") from error
    try:
        table = scipy.io.loadmat(io.BytesIO(data))["w2c"].astype(float)
    except Exception as error:  # SciPy meets a damaged file with errors of many kinds.
        raise InputError(f"{path} is no MATLAB file with a matrix named w2c") from error
    if table.shape != (COLORS, WIDTH):
        raise InputError(f"w2c in {path} must be {COLORS} by {WIDTH}, not {table.shape}")
    if table.min() < 0 or not np.allclose(table.sum(axis=1), 1, atol=0.01):
        raise InputError(f"each row of w2c in {path} must be probabilities that sum to 1")
    probabilities: Bytes = np.rint(255 * np.minimum(table, 1)).astype(np.uint8, order="C")
    return probabilities

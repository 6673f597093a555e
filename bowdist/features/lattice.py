"""The geometry that all descriptors share.

An image is cut into cells of 4x4 pixels from its top left corner; what is left over at the right
and the bottom belongs to no cell. A patch is a window of 4x4 cells, and patches start every
`stride` cells, in row-major order. Larger patches are the same windows on a smaller image.
"""

CELL = 4
CELLS_ACROSS = 4
PATCH = CELL * CELLS_ACROSS

# A descriptor is a vector of length 1 at most, stored as bytes up to PEAK after scaling by LENGTH
# at most. Rounded, it is still narrow enough for the fast search for its word.
PEAK = 127
LENGTH = 248


def patches_along(pixels: int, stride: int) -> int:
    """How many patches fit along a side."""
    return max(0, (pixels // CELL - CELLS_ACROSS) // stride + 1)

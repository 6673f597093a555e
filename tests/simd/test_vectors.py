import numba
import numpy as np

from bowdist.simd import vectors as v


def test_float_operations_equal_numpy(random):
    @numba.njit
    def compute(x, y, out):
        a, b = v.load(x, 1, 8), v.load(y, (1, 0), 8)
        v.store(out, (0, 0), (a + b) * a - 3 / b)
        v.store(out, (1, 0), v.minimum(a, b) + v.maximum(a, 0))
        v.store(out, (2, 0), v.where(a < b, v.sqrt(v.absolute(a)), -1))
        return v.total(a), v.least(a), v.greatest(a)

    x, y = random.normal(size=9).astype("f4"), random.normal(size=(2, 8)).astype("f4")
    out = np.empty((3, 8), "f4")
    total, least, greatest = compute(x, y, out)
    a, b = x[1:], y[1]
    assert np.array_equal(out[0], (a + b) * a - 3 / b)
    assert np.array_equal(out[1], np.minimum(a, b) + np.maximum(a, 0))
    assert np.array_equal(out[2], np.where(a < b, np.sqrt(abs(a)), -1))
    assert (least, greatest) == (a.min(), a.max())
    assert np.isclose(total, a.sum())


def test_unsigned_lanes_convert_without_a_sign():
    @numba.njit
    def halve(values):
        halved = v.convert(v.load(values, 0, 4), np.float32) * 0.5
        v.store(values, 0, v.convert(halved, np.uint8))

    values = np.array([0, 3, 200, 255], np.uint8)
    halve(values)
    assert values.tolist() == [0, 1, 100, 127]


def test_lanes_are_permuted_and_comparisons_become_bits(random):
    @numba.njit
    def compute(values, places, out):
        v.store(out, 0, v.permute(v.load(values, 0, 16), v.load(places, 0, 16)))
        bits = v.as_bits(v.load(values, 0, 64) > 50)
        return bits, v.lowest_bit(bits)

    values, places = random.integers(100, size=64).astype("i1"), random.integers(16, size=16)
    bits, lowest = compute(values, places.astype("i1"), out := np.empty(16, "i1"))
    assert np.array_equal(out, values[places])
    assert bits == sum(1 << int(it) for it in np.flatnonzero(values > 50))
    assert lowest == (values > 50).argmax()

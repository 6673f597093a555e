"""Explicit SIMD for Numba, whose own vectoriser gives up on the short loops of these kernels."""

"""Vectors to classes: kernels, support vector machines, calibration and metrics."""

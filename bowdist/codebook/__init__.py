"""Descriptors to words: k-means, forests and Gaussian mixtures."""

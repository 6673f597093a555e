"""Descriptors to words: k-means and the nearest word, in exact integer arithmetic."""

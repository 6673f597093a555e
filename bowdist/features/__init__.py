"""Pixels to descriptors, on a dense grid of patches."""

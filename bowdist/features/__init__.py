"""Pixels to descriptors, on a grid or at keypoints."""

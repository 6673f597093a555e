"""Fitting across the workers, on data that stays with them."""

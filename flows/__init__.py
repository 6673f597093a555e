"""Prefect flows: they wire the stages and hold no logic."""

"""Prefect flows, which wire the stages and hold no logic, and the servers that run them."""

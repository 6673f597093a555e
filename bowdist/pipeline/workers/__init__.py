"""Where tasks run: on Dask, or in threads."""

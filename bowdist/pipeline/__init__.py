"""The stages, on a Dask client."""

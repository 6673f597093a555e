"""The run folder: fingerprints, completion records and Zarr arrays, on any fsspec store."""

"""Running work: clusters, the cached map over partitions, and progress. Alone imports Dask."""

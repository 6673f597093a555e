"""What bowdist keeps: the cache, with its keys and Zarr shards, and the folders of jobs."""

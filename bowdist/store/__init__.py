"""What bowdist keeps: the cache, its keys and Zarr shards, and the folders of jobs. Alone imports Zarr."""

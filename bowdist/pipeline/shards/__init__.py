"""Image files as batches, and as shards in a job's cache."""

"""A file for each stage of the jobs."""

"""The steps of the jobs, each with the tasks that it sends to the workers."""

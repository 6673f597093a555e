"""Several recipes, or one over a list of values, on shared descriptors and codebooks."""

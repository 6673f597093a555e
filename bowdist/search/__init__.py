"""Finding the images of an index that are most like a query."""

"""Finding images, their labels and their split, and decoding them."""

"""What Python programs call. `bowdist` itself exports all of it."""

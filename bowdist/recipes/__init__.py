"""What to compute: one choice of each part, and the built-in recipes as TOML files."""

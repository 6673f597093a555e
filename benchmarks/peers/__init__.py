"""The public code that bowdist is measured against."""

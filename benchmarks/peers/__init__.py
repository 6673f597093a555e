"""What bowdist is measured against: public libraries, and plain NumPy where there is none."""

"""Bytes, listings and leases on a disk, an object store or a web server. Alone imports fsspec."""

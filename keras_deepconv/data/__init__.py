"""Reads labelled photos from folders, tables and TFDS, splits them, and makes batches of them."""

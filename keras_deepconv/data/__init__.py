"""Labelled photos from folders, CSV files and TFDS, to batches of `uint8` pixels."""

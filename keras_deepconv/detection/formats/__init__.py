"""One reader for each layout of box annotations."""

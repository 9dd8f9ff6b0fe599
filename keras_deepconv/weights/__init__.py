"""Published and stored weights: the catalogue, downloads, file formats and assignment."""

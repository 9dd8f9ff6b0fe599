"""Training localisers and detectors."""

"""Running localisers and detectors on photos."""

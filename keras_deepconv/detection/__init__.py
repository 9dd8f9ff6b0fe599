"""Everything about boxes: their geometry and formats, localisers and detectors."""

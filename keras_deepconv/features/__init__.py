"""What a network sees inside: feature vectors, their files, and Grad-CAM."""

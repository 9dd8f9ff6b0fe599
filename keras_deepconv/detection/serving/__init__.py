"""Localisers and detectors as SavedModels."""

"""Exported SavedModels as models: in their folder, or behind TF Serving's REST API."""

"""Models for deployment: SavedModels for TF Serving, LiteRT and ONNX."""

"""Our Keras layers. Importing them registers them, so saved models load in safe mode."""

from keras_deepconv.layers.inputs import InputAdapter, PreprocessInput
from keras_deepconv.layers.lrn import LocalResponseNormalization
from keras_deepconv.layers.model_info import ModelInfo
from keras_deepconv.layers.pooling import CeilMaxPooling2D, GridAveragePooling2D

__all__ = [
    "CeilMaxPooling2D",
    "GridAveragePooling2D",
    "InputAdapter",
    "LocalResponseNormalization",
    "ModelInfo",
    "PreprocessInput",
]

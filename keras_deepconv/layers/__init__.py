"""Our Keras layers. Importing them registers them, so saved models load in safe mode."""

from keras_deepconv.layers.box_heads import BoxRegression, RegionPooling, ScoredBoxes
from keras_deepconv.layers.channels import ChannelSlice
from keras_deepconv.layers.descriptor import DenseDescriptor
from keras_deepconv.layers.inputs import InputAdapter
from keras_deepconv.layers.lrn import LocalResponseNormalization
from keras_deepconv.layers.model_info import ModelInfo
from keras_deepconv.layers.pooling import CeilMaxPooling2D, GridAveragePooling2D
from keras_deepconv.layers.preprocessing import PreprocessInput
from keras_deepconv.layers.random_colors import PCAColorShift, PhotometricDistortion
from keras_deepconv.layers.random_crops import (
    RandomCrop,
    RandomFlip,
    RandomResizedCrop,
    RandomScaleCrop,
)
from keras_deepconv.layers.sliding import DenseConvolution
from keras_deepconv.layers.standardization import Standardization
from keras_deepconv.layers.winograd import WinogradConv2D

__all__ = [
    "BoxRegression",
    "CeilMaxPooling2D",
    "ChannelSlice",
    "DenseConvolution",
    "DenseDescriptor",
    "GridAveragePooling2D",
    "InputAdapter",
    "LocalResponseNormalization",
    "ModelInfo",
    "PCAColorShift",
    "PhotometricDistortion",
    "PreprocessInput",
    "RandomCrop",
    "RandomFlip",
    "RandomResizedCrop",
    "RandomScaleCrop",
    "RegionPooling",
    "ScoredBoxes",
    "Standardization",
    "WinogradConv2D",
]

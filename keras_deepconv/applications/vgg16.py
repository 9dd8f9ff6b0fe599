"""Stands in for `keras.applications.vgg16`."""

from keras_deepconv.applications.decoding import decode_predictions
from keras_deepconv.applications.vgg import VGG16
from keras_deepconv.layers.preprocessing import preprocess_input

__all__ = ["VGG16", "decode_predictions", "preprocess_input"]

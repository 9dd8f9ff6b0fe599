"""Stands in for `keras.applications.vgg19`."""

from keras_deepconv.applications.decoding import decode_predictions
from keras_deepconv.applications.vgg import VGG19
from keras_deepconv.layers.preprocessing import preprocess_input

__all__ = ["VGG19", "decode_predictions", "preprocess_input"]

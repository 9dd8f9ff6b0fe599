"""Rewrites of a model for inference. Each takes a model and returns a new one."""

from keras_deepconv.passes.dense import fully_convolutional

__all__ = ["fully_convolutional"]

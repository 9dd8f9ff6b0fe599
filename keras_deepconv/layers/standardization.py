"""Centres and scales a pretrained layer's output, so that a new layer can learn from it."""

from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class Standardization(keras.layers.Layer):
    """Subtracts each channel's mean and applies one scale. Training changes neither.

    The size of activations differs a hundredfold between checkpoints, and between GoogLeNet's own
    layers. All channels share one scale, because a scale for each would hugely amplify the channels
    that are rarely active.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**(kwargs | {"dtype": "float32"}))

    def build(self, input_shape: tuple) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight((), "ones", trainable=False, name="scale")

    def measure(self, values: np.ndarray, spread: float = 1.0) -> None:
        """Sets the weights so that `values` get mean zero and the standard deviation `spread`."""
        rows = values.reshape(-1, values.shape[-1]).astype(np.float32)
        deviation = np.sqrt(rows.var(0).mean())
        scale = spread / deviation if deviation > 0 else spread
        self.set_weights([rows.mean(0), np.array(scale)])

    def call(self, x: Any) -> Any:
        return ops.multiply(ops.subtract(x, self.mean), self.scale)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

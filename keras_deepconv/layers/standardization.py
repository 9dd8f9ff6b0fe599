"""Brings a pretrained layer's output to a size that a new layer can learn from."""

from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class Standardization(keras.layers.Layer):
    """Subtracts each channel's mean and applies one scale. Training changes neither.

    Between checkpoints, and between GoogLeNet's own layers, activations differ a hundredfold. A
    scale for each channel would blow up those that rarely fire.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**(kwargs | {"dtype": "float32"}))

    def build(self, input_shape: tuple) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight((), "ones", trainable=False, name="scale")

    def measure(self, values: np.ndarray, spread: float = 1.0) -> None:
        """From now on, `values` come out with no mean, and `spread` as their usual deviation."""
        rows = values.reshape(-1, values.shape[-1]).astype(np.float32)
        self.set_weights([rows.mean(0), np.array(spread / (np.sqrt(rows.var(0).mean()) or 1))])

    def call(self, x: Any) -> Any:
        return ops.multiply(ops.subtract(x, self.mean), self.scale)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

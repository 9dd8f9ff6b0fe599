"""A dense layer applied all over a feature map (Simonyan & Zisserman 2014, section 3.2)."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class DenseConvolution(keras.layers.Layer):
    """Applies `Flatten` and `dense` to every `window` by `window` square of a feature map.

    That equals a convolution without padding, but it shares the dense layer's weights. A `Conv2D`
    would need a copy of VGG's 400 MB kernel, and would reorder it on every call.
    """

    def __init__(self, dense: keras.layers.Dense, window: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense, self.window = dense, window

    def build(self, input_shape: tuple) -> None:
        if not self.dense.built:
            self.dense.build((None, self.window**2 * input_shape[-1]))

    def call(self, x: Any) -> Any:
        count, height, width, channels = ops.shape(x)
        rows, columns = height - self.window + 1, width - self.window + 1
        if self.window > 1:
            x = ops.concatenate([x[:, :, i : i + columns] for i in range(self.window)], -1)
            x = ops.concatenate([x[:, i : i + rows] for i in range(self.window)], -1)
        y = self.dense(ops.reshape(x, (-1, self.window**2 * channels)))
        return ops.reshape(y, (count, rows, columns, self.dense.units))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        sides = (None if side is None else side - self.window + 1 for side in input_shape[1:3])
        return input_shape[0], *sides, self.dense.units

    def get_config(self) -> dict[str, Any]:
        dense = keras.saving.serialize_keras_object(self.dense)
        return super().get_config() | {"dense": dense, "window": self.window}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DenseConvolution":
        return cls(**config | {"dense": keras.saving.deserialize_keras_object(config["dense"])})

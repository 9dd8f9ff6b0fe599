"""3x3 convolutions with fewer multiplications, for CPUs. On a GPU, cuDNN already does this."""

from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.errors import WeightsError
from keras_deepconv.layers import winograd_transforms
from keras_deepconv.layers.winograd_transforms import KERNEL_SIZE


def _ops() -> Any:
    if keras.backend.backend() != "tensorflow":
        return ops
    import tensorflow as tf

    # Keras's `take` is slower, because it handles negative indices. We have none.
    return SimpleNamespace(pad=tf.pad, reshape=tf.reshape, take=tf.gather, matmul=tf.matmul)


def _tiling(x: Any, plan: winograd_transforms.Transforms) -> winograd_transforms.Tiling:
    sizes = ops.shape(x)[:3]
    ints = np if all(isinstance(n, int) for n in sizes) else ops
    return winograd_transforms.Tiling(ints, sizes[0], sizes[1], sizes[2], plan)


@keras.saving.register_keras_serializable(package="keras_deepconv")
class WinogradConv2D(keras.layers.Layer):
    """A 3x3 "same" convolution of stride 1, for inference. It stores its kernel transformed.

    Args:
        filters: The number of output channels.
        tile: The side of the squares of outputs that are computed together: 4 or 6.
        activation: A Keras activation, or its name.
    """

    def __init__(self, filters: int, tile: int, activation: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.tile = filters, tile
        self.kernel_size, self.strides = (KERNEL_SIZE, KERNEL_SIZE), (1, 1)
        self.activation = keras.activations.get(activation)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "WinogradConv2D":
        config = dict(config)
        if config.pop("kernel_size") != KERNEL_SIZE:
            raise WeightsError("Only 3x3 Winograd layers can be loaded; optimize the model again.")
        return cls(**config)

    @property
    def plan(self) -> winograd_transforms.Transforms:
        return winograd_transforms.transforms(self.tile)

    def build(self, input_shape: tuple) -> None:
        shape = (self.plan.span**2, input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape, "zeros", name="kernel")
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    def call(self, x: Any) -> Any:
        xp, tiling = _ops(), _tiling(x, self.plan)
        inputs = winograd_transforms.transform_input(xp, x, x.shape[-1], tiling)
        y = winograd_transforms.multiply(
            xp, inputs, ops.convert_to_tensor(self.kernel), self.filters, tiling
        )
        return self.activation(ops.reshape(y, (*ops.shape(x)[:3], self.filters)) + self.bias)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:3], self.filters)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "filters": self.filters,
            "kernel_size": KERNEL_SIZE,
            "tile": self.tile,
            "activation": keras.activations.serialize(self.activation),
        }


class TrainableWinograd(keras.layers.Layer):
    """Computes `conv` and both of its gradients by Winograd's method, from its own weights."""

    def __init__(self, conv: keras.layers.Conv2D, tile: int) -> None:
        super().__init__(name=conv.name, dtype=conv.dtype_policy)
        self.conv, self.tile = conv, tile

    def call(self, x: Any) -> Any:
        import tensorflow as tf

        xp, conv = _ops(), self.conv
        plan = winograd_transforms.transforms(self.tile)
        tiling, channels, filters = _tiling(x, plan), x.shape[-1], conv.filters

        def convolve(x: Any, kernel: Any) -> tuple[Any, Any]:
            inputs = winograd_transforms.transform_input(xp, x, kernel.shape[2], tiling)
            ready = winograd_transforms.transform_kernel(xp, kernel, plan)
            return winograd_transforms.multiply(xp, inputs, ready, kernel.shape[3], tiling), inputs

        # The gradient that TensorFlow derives for a gather is a slow scatter.
        @tf.custom_gradient
        def with_gradients(x: Any, kernel: Any) -> Any:
            y, inputs = convolve(x, kernel)

            def gradients(dy: Any) -> tuple[Any, Any]:
                dx, _ = convolve(dy, tf.transpose(tf.reverse(kernel, [0, 1]), [0, 1, 3, 2]))
                spread = tf.matmul(plan.outputs.T, tiling.cut(xp, dy, filters, plan.tile))
                spread = tf.reshape(spread, (plan.span**2, -1, filters))
                products = tf.reshape(
                    tf.matmul(inputs, spread, transpose_a=True), (-1, channels * filters)
                )
                return dx, tf.reshape(tf.matmul(plan.kernel.T, products), kernel.shape)

            return y, gradients

        y = with_gradients(x, tf.convert_to_tensor(conv.kernel))
        return conv.activation(tf.nn.bias_add(y, conv.bias) if conv.use_bias else y)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return self.conv.compute_output_shape(input_shape)

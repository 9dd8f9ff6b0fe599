"""Convolutions that multiply less. They pay off on processors, where cuDNN is not there to."""

from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.layers import winograd_transforms


def _ops() -> Any:
    if keras.backend.backend() != "tensorflow":
        return ops
    import tensorflow as tf

    # Keras's `take` spends passes on negative indices, which we never have.
    return SimpleNamespace(pad=tf.pad, reshape=tf.reshape, take=tf.gather, matmul=tf.matmul)


def _tiling(x: Any, plan: winograd_transforms.Transforms) -> winograd_transforms.Tiling:
    sizes = ops.shape(x)[:3]
    ints = np if all(isinstance(n, int) for n in sizes) else ops
    return winograd_transforms.Tiling(ints, sizes[0], sizes[1], sizes[2], plan)


@keras.saving.register_keras_serializable(package="keras_deepconv")
class WinogradConv2D(keras.layers.Layer):
    """A "same" convolution of stride 1 for inference, which holds its kernel ready transformed."""

    def __init__(
        self, filters: int, kernel_size: int, tile: int, activation: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size, self.tile = filters, (kernel_size, kernel_size), tile
        self.strides, self.activation = (1, 1), keras.activations.get(activation)

    @property
    def plan(self) -> winograd_transforms.Transforms:
        return winograd_transforms.transforms(self.tile, self.kernel_size[0])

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
            "kernel_size": self.kernel_size[0],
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
        plan = winograd_transforms.transforms(self.tile, conv.kernel_size[0])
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

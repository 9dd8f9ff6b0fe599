"""Local response normalisation (Krizhevsky et al. 2012)."""

from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class LocalResponseNormalization(keras.layers.Layer):
    """Local response normalisation (LRN), which divides each value by its neighbours' energy.

    It computes `x / (bias + alpha * sum(x ** 2)) ** beta`, where the sum runs over neighbouring
    channels. The defaults are those of BVLC's GoogLeNet.

    Args:
        depth_radius: The sum covers this many channels on each side, so `2 * depth_radius + 1`.
        bias: The constant that is added to the sum.
        alpha: The factor of the sum, as in `tf.nn.lrn`. Caffe and PyTorch divide their `alpha` by
            the number of channels in the sum, so their 1e-4 over five channels is 2e-5 here.
        beta: The exponent.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.LocalResponseNormalization(depth_radius=2)
        >>> tuple(layer(np.ones((1, 56, 56, 64))).shape)
        (1, 56, 56, 64)
    """

    def __init__(
        self,
        depth_radius: int = 2,
        bias: float = 1.0,
        alpha: float = 2e-5,
        beta: float = 0.75,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.depth_radius, self.bias, self.alpha, self.beta = depth_radius, bias, alpha, beta

    def call(self, inputs: Any) -> Any:
        # The squares of a trained network's activations overflow float16.
        x = ops.cast(inputs, keras.backend.result_type(inputs.dtype, "float32"))
        # A banded 1x1 convolution sums the window several times faster than the LRN op,
        # and exists on every backend.
        channel = np.arange(x.shape[-1])
        band = self.alpha * (abs(channel[:, None] - channel) <= self.depth_radius)
        kernel = ops.convert_to_tensor(band[None, None], x.dtype)
        bias = ops.convert_to_tensor(np.full(len(channel), self.bias), x.dtype)
        energy = ops.conv(ops.square(x), kernel, data_format="channels_last") + bias
        if self.beta == 0.75:  # Both papers use this value. Two square roots are much faster.
            root = ops.rsqrt(energy)
            return ops.cast(x * root * ops.sqrt(root), inputs.dtype)
        return ops.cast(x * ops.power(energy, -self.beta), inputs.dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("depth_radius", "bias", "alpha", "beta")
        return super().get_config() | {name: getattr(self, name) for name in names}

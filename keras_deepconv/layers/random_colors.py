"""Colour changes that differ from image to image, and compile under XLA."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.images.augmentation import IMAGENET_COMPONENTS
from keras_deepconv.layers.random_layer import PerImageRandomLayer

_register = keras.saving.register_keras_serializable(package="keras_deepconv")
_LUMA = np.array([0.299, 0.587, 0.114], "float32")


@_register
class PCAColorShift(PerImageRandomLayer):
    """AlexNet's colour shift, which changes the lighting of each image during training.

    Each principal component of the colours is multiplied by a normal random number, and the sum
    is added to every pixel. The input is a batch of RGB images with values from 0 to 255.

    Args:
        components: Three RGB rows, each a unit vector times its eigenvalue, on a scale of 0 to
            255. The default is ImageNet's.
        stddev: The standard deviation of the normal random numbers.
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.PCAColorShift(stddev=0.1)
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 256, 256, 3)
    """

    draw_count = 3
    config_names = ("components", "stddev")

    def __init__(
        self,
        components: Sequence[Sequence[float]] = IMAGENET_COMPONENTS,
        stddev: float = 0.1,
        *,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.components = np.array(components, float).tolist()
        self.stddev = stddev

    def transform(self, images: Any, draws: Any) -> Any:
        # The inverse of the normal distribution function turns uniform numbers into normal ones.
        normal = math.sqrt(2) * ops.erfinv(ops.clip(2 * draws - 1, -1 + 1e-6, 1 - 1e-6))
        shift = ops.matmul(normal * self.stddev, np.array(self.components, "float32"))
        return ops.cast(images, "float32") + shift[:, None, None, :]


@_register
class PhotometricDistortion(PerImageRandomLayer):
    """Varies each image's brightness, contrast and saturation during training (Howard 2013).

    Howard applies the three changes in random order. Their order does not matter, so this layer
    applies them as one colour matrix and clips the result once. The input is a batch of RGB images
    with values from 0 to 255.

    Args:
        strength: Each of the three factors is drawn from `1 - strength` to `1 + strength`.
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.PhotometricDistortion(strength=0.3)
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 256, 256, 3)
    """

    draw_count = 3
    config_names = ("strength",)

    def __init__(self, strength: float = 0.5, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(seed, **kwargs)
        self.strength = strength

    def transform(self, images: Any, draws: Any) -> Any:
        factors = 1 + self.strength * (2 * draws - 1)
        brightness, contrast, saturation = (factors[:, i, None, None] for i in range(3))
        pixels = ops.reshape(ops.cast(images, "float32"), (ops.shape(images)[0], -1, 3))
        mean_grey = ops.matmul(ops.mean(pixels, axis=1, keepdims=True), _LUMA[:, None])
        mixing = saturation * ops.eye(3, dtype="float32") + ops.multiply(
            1 - saturation, _LUMA[:, None]
        )
        pixels = ops.matmul(pixels, brightness * contrast * mixing)
        pixels = ops.clip(pixels + brightness * (1 - contrast) * mean_grey, 0.0, 255.0)
        return ops.reshape(pixels, ops.shape(images))

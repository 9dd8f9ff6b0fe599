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
    """AlexNet's colour shift: adds each principal component times a normal number to all pixels.

    Args:
        components: Three RGB rows, each a unit vector times its eigenvalue. ImageNet's by default.
        stddev: The spread of the normal numbers.
    """

    draw_count = 3
    config_names = ("components", "stddev")

    def __init__(
        self,
        components: Sequence[Sequence[float]] = IMAGENET_COMPONENTS,
        stddev: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.components = np.array(components, float).tolist()
        self.stddev = stddev

    def transform(self, images: Any, draws: Any) -> Any:
        normal = math.sqrt(2) * ops.erfinv(ops.clip(2 * draws - 1, -1 + 1e-6, 1 - 1e-6))
        shift = ops.matmul(normal * self.stddev, np.array(self.components, "float32"))
        return ops.cast(images, "float32") + shift[:, None, None, :]


@_register
class PhotometricDistortion(PerImageRandomLayer):
    """Scales brightness, contrast and saturation by factors within `strength` of 1 (Howard 2013).

    Howard applies the three in random order. They commute, so we apply them as one colour matrix
    and clip to 0-255 once.
    """

    draw_count = 3
    config_names = ("strength",)

    def __init__(self, strength: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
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

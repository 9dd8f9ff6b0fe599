"""Perceptual and style losses over a frozen VGG (Gatys et al. 2016; Johnson et al. 2016)."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_deepconv.applications import assemble
from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.layers.preprocessing import preprocess_input
from keras_deepconv.networks import registry
from keras_deepconv.passes.graph import Graph, Step

__all__ = ["PerceptualLoss", "StyleLoss"]


class _FeatureLoss(keras.losses.Loss):
    """Runs two batches of images through a frozen VGG. A subclass compares their feature maps."""

    default_layers: tuple[str, ...]

    def __init__(
        self,
        model: str = "vgg16",
        weights: str | os.PathLike[str] | None = "imagenet",
        layers: Sequence[str] | Mapping[str, float] | None = None,
        pooling: str = "max",
        value_range: Sequence[float] = (0, 255),
        reduction: str | None = "sum_over_batch_size",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype="float32")
        request = registry.request_for(model)
        if request is None or request.family != "vgg":
            raise UsageError(f"`model` must name a VGG, such as 'vgg16'; received {model!r}.")
        require_choice("pooling", pooling, ("max", "avg"))
        layers = self.default_layers if layers is None else layers
        layers = [layers] if isinstance(layers, str) else layers
        self._factors = dict(layers) if isinstance(layers, Mapping) else dict.fromkeys(layers, 1.0)
        if len(value_range) != 2 or not value_range[0] < value_range[1]:
            raise UsageError(
                f"`value_range` must be a low and a high pixel value; received {value_range!r}."
            )
        if not self._factors:
            raise UsageError("`layers` must name at least one layer.")
        self._black, self._white = value_range
        self._config = {
            "model": model,
            "weights": None if weights is None else os.fspath(weights),
            "layers": self._factors,
            "pooling": pooling,
            "value_range": list(value_range),
        }
        # VGG's activations overflow float16, so ignore any mixed-precision policy here.
        with assemble.dtype_policy("float32"):
            network = assemble.build(request, None, weights)
            for layer in network.layers:
                layer.trainable = False
            graph = Graph.of(network)
            self._graph = graph.with_steps(_with_pooling(step, pooling) for step in graph.steps)
        self._wanted = [self._graph.activation_of(layer) for layer in self._factors]

    def call(self, y_true: Any, y_pred: Any) -> Any:
        pairs = zip(self._factors.values(), self._maps(y_true), self._maps(y_pred), strict=True)
        return sum(factor * self._distance(true, found) for factor, true, found in pairs)

    def _distance(self, true: Any, found: Any) -> Any:
        raise NotImplementedError

    def _maps(self, images: Any) -> list[Any]:
        pixels = (ops.cast(images, "float32") - self._black) * (255 / (self._white - self._black))
        if len(pixels.shape) != 4:
            raise UsageError(f"{self.name} needs batches of images; received {pixels.shape}.")
        if pixels.shape[-1] == 1:
            pixels = ops.repeat(pixels, 3, -1)
        return self._graph.run(preprocess_input(pixels, "channels_last"), self._wanted)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "reduction": self.reduction} | self._config


def _with_pooling(step: Step, pooling: str) -> Step:
    if pooling == "avg" and isinstance(step.layer, keras.layers.MaxPooling2D):
        return Step(
            keras.layers.AveragePooling2D(2, name=step.layer.name), step.inputs, step.output
        )
    return step


@keras.saving.register_keras_serializable(package="keras_deepconv")
class PerceptualLoss(_FeatureLoss):
    """The mean squared difference between two images' feature maps, summed over layers.

    It takes two batches of RGB or grey images of the same size.

    Args:
        model: The name of a VGG, such as "vgg16" or "vgg19". Its weights are never trained.
        weights: "imagenet" or "torchvision" for published weights, the path of a weights file, or
            None for random weights.
        layers: The names of the layers to compare, or a dictionary that gives each name a weight
            in the sum. The default is `block3_conv2`.
        pooling: "max" keeps VGG's max pooling. "avg" replaces it by average pooling, which gives
            smoother gradients.
        value_range: The pixel values of black and white in your images, such as `(0, 1)`.
        reduction: How Keras reduces the losses of a batch: "sum_over_batch_size", "sum" or None.
        name: The name of the loss.

    Raises:
        UsageError: If `model` is not a VGG, a layer does not exist, or another argument is wrong.
        DownloadError: If published weights cannot be downloaded.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import losses
        >>> loss = losses.PerceptualLoss("vgg16", weights=None, value_range=(0, 1))
        >>> images = np.random.rand(2, 32, 32, 3)
        >>> float(loss(images, images))
        0.0
    """

    default_layers = ("block3_conv2",)

    def _distance(self, true: Any, found: Any) -> Any:
        return ops.mean(ops.square(true - found), axis=(1, 2, 3))


@keras.saving.register_keras_serializable(package="keras_deepconv")
class StyleLoss(_FeatureLoss):
    """The mean squared difference between Gram matrices, summed over layers.

    It takes two batches of RGB or grey images. Each Gram matrix is a mean over positions, so the
    two batches may differ in height and width.

    Args:
        model: The name of a VGG, such as "vgg16" or "vgg19". Its weights are never trained.
        weights: "imagenet" or "torchvision" for published weights, the path of a weights file, or
            None for random weights.
        layers: The names of the layers to compare, or a dictionary that gives each name a weight
            in the sum. The default is the first convolution of each of the five blocks.
        pooling: "max" keeps VGG's max pooling. "avg" replaces it by average pooling, which gives
            smoother gradients.
        value_range: The pixel values of black and white in your images, such as `(0, 1)`.
        reduction: How Keras reduces the losses of a batch: "sum_over_batch_size", "sum" or None.
        name: The name of the loss.

    Raises:
        UsageError: If `model` is not a VGG, a layer does not exist, or another argument is wrong.
        DownloadError: If published weights cannot be downloaded.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import losses
        >>> loss = losses.StyleLoss("vgg16", weights=None, layers={"block1_conv1": 0.5})
        >>> painting, photo = np.zeros((1, 48, 64, 3)), np.full((1, 32, 32, 3), 255)
        >>> float(loss(painting, photo)) > 0
        True
    """

    default_layers = tuple(f"block{block}_conv1" for block in range(1, 6))

    def _distance(self, true: Any, found: Any) -> Any:
        return ops.mean(ops.square(_gram(true) - _gram(found)), axis=(1, 2))


def _gram(maps: Any) -> Any:
    rows = ops.reshape(maps, (ops.shape(maps)[0], -1, maps.shape[-1]))
    return ops.matmul(ops.swapaxes(rows, 1, 2), rows) / ops.cast(ops.shape(rows)[1], rows.dtype)

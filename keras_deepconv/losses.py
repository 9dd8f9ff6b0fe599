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
        """Compares batches of RGB images through a VGG that nothing can train.

        Args:
            model: A VGG's name.
            weights: As in `VGG`.
            layers: Layer names, or a dict of them with each one's weight.
            pooling: "avg" swaps the max pools for average pools, whose gradients are smoother.
            value_range: The pixel values of black and white.
        """
        super().__init__(name=name, reduction=reduction, dtype="float32")
        request = registry.request_for(model)
        if request is None or request.family != "vgg":
            raise UsageError(f"`model` must name a VGG, such as 'vgg16'; received {model!r}.")
        require_choice("pooling", pooling, ("max", "avg"))
        layers = self.default_layers if layers is None else layers
        layers = [layers] if isinstance(layers, str) else layers
        self._factors = dict(layers) if isinstance(layers, Mapping) else dict.fromkeys(layers, 1.0)
        self._black, self._white = value_range
        self._config = {
            "model": model,
            "weights": weights and os.fspath(weights),
            "layers": self._factors,
            "pooling": pooling,
            "value_range": list(value_range),
        }
        # VGG's activations, let alone their squares, overflow float16 whatever the user's policy.
        with assemble.dtype_policy("float32"):
            network = assemble.build(request, None, weights)
            for layer in network.layers:
                layer.trainable = False
            graph = Graph.of(network)
            self._graph = graph.with_steps(_with_pooling(step, pooling) for step in graph.steps)
        self._wanted = [self._graph.activation_of(layer) for layer in self._factors]

    def call(self, y_true: Any, y_pred: Any) -> Any:
        pairs = zip(self._factors.values(), self._maps(y_true), self._maps(y_pred), strict=True)
        return sum(factor * self.distance(true, found) for factor, true, found in pairs)

    def distance(self, true: Any, found: Any) -> Any:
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
    """The mean squared difference between two images' feature maps, summed over layers."""

    default_layers = ("block3_conv2",)

    def distance(self, true: Any, found: Any) -> Any:
        return ops.mean(ops.square(true - found), axis=(1, 2, 3))


@keras.saving.register_keras_serializable(package="keras_deepconv")
class StyleLoss(_FeatureLoss):
    """The mean squared difference between Gram matrices, summed over layers.

    Each Gram matrix is a mean over positions, so the two images may differ in size.
    """

    default_layers = tuple(f"block{block}_conv1" for block in range(1, 6))

    def distance(self, true: Any, found: Any) -> Any:
        return ops.mean(ops.square(_gram(true) - _gram(found)), axis=(1, 2))


def _gram(maps: Any) -> Any:
    rows = ops.reshape(maps, (ops.shape(maps)[0], -1, maps.shape[-1]))
    return ops.matmul(ops.swapaxes(rows, 1, 2), rows) / ops.cast(ops.shape(rows)[1], rows.dtype)

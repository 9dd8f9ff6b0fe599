"""Swapping convolutions for Winograd's, where a runtime gains by it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_deepconv.layers import winograd_transforms
from keras_deepconv.layers.winograd import TrainableWinograd, WinogradConv2D
from keras_deepconv.passes.convolutions import arrays_of, is_ordinary_conv
from keras_deepconv.passes.graph import Graph, model_pass

# From a 3x3 convolution's map side, input channels and filters to a tile size, or to None if the
# ordinary convolution is faster.
TileChoice = Callable[[int, int, int], int | None]

# Below this product of channels and filters, cutting tiles costs more than the multiplications.
_FEWEST_PAIRS = 64 * 192
_WIDEST_PAIRS = 512 * 512
_SMALLEST_SIDE = 14
_ASSUMED_SIDE = 56  # For a map whose size is left open.


def tensorflow_tile(side: int, channels: int, filters: int) -> int | None:
    # Small maps have few tiles to share the cost of reading the larger kernel.
    fewest_pairs = _FEWEST_PAIRS if side >= 24 else _WIDEST_PAIRS
    if side < _SMALLEST_SIDE or channels * filters < fewest_pairs:
        return None
    return 6 if side > 56 else 4


def openvino_tile(side: int, channels: int, filters: int) -> int | None:
    # In narrower layers, passing one image's tiles between cores costs more than it saves.
    if side < 28:
        fewest_pairs = _WIDEST_PAIRS
    elif side <= 56:
        fewest_pairs = _FEWEST_PAIRS
    else:
        fewest_pairs = 64 * 128
    if not _SMALLEST_SIDE <= side <= 112 or channels * filters < fewest_pairs:
        return None
    return 6 if side > 56 or (side == 56 and channels > 64) else 4


def training_tile(side: int, channels: int, filters: int) -> int | None:
    return 4 if channels * filters >= _FEWEST_PAIRS and side >= _SMALLEST_SIDE else None


def _tile_for(conv: Any, shape: tuple, choose: TileChoice) -> int | None:
    if not is_ordinary_conv(conv):
        return None
    if (conv.kernel_size, conv.strides, conv.padding) != ((3, 3), (1, 1), "same"):
        return None
    if conv.compute_dtype != "float32":  # In 16 bits the transforms would lose most digits.
        return None
    return choose(min(side or _ASSUMED_SIDE for side in shape[:2]), shape[2], conv.filters)


@model_pass
def use_winograd(graph: Graph, choose: TileChoice = tensorflow_tile) -> Graph:
    """Computes wide 3x3 convolutions with a quarter of the multiplications. For CPUs.

    Args:
        graph: A Functional or Sequential Keras model.
        choose: Gives the tile size (4 or 6) for a convolution's map side, input channels and
            filters, or None to leave it as it is.

    Returns:
        A model for inference with the same outputs.

    Raises:
        UsageError: If the model is subclassed, or has several inputs or outputs.

    Example:
        >>> faster = passes.use_winograd(applications.VGG16())
    """
    shapes, steps = graph.shapes(), []
    for step in graph.steps:
        conv, shape = step.layer, shapes[step.inputs[0]]
        if tile := _tile_for(conv, shape, choose):
            layer = WinogradConv2D(
                conv.filters, tile, conv.activation, name=conv.name, dtype="float32"
            )
            layer.build((None, *shape))
            kernel, bias = arrays_of(conv)
            layer.set_weights([winograd_transforms.transform_kernel(np, kernel, layer.plan), bias])
            step = dataclasses.replace(step, layer=layer)
        steps.append(step)
    return graph.with_steps(steps)


def winograd_for_training(model: keras.Model, choose: TileChoice = training_tile) -> keras.Model:
    """A model that shares the weights of `model`, with cheaper forward and backward passes."""

    def swap(layer: keras.Layer) -> keras.Layer:
        if not is_ordinary_conv(layer) or layer.activity_regularizer is not None:
            return layer
        tile = _tile_for(layer, layer.input.shape[1:], choose)
        return TrainableWinograd(layer, tile) if tile else layer

    return keras.models.clone_model(model, clone_function=swap)

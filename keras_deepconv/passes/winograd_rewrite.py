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

# From a convolution's side, input channels, filters and kernel size to a tile size, or None.
TileChoice = Callable[[int, int, int, int], int | None]


# With fewer channel pairs, moving tiles about costs more than the products that it saves.
_FEWEST_PAIRS = 64 * 192


def tensorflow_tile(side: int, channels: int, filters: int, size: int) -> int | None:
    # Small maps have few tiles to share the cost of reading the larger kernel.
    if size != 3 or side < 14 or channels * filters < (_FEWEST_PAIRS if side >= 24 else 512 * 512):
        return None
    return 6 if side > 56 else 4


def openvino_tile(side: int, channels: int, filters: int, size: int) -> int | None:
    # On narrower layers, passing tiles between cores costs one image more than it saves.
    fewest_pairs = 512 * 512 if side < 28 else _FEWEST_PAIRS if side <= 56 else 64 * 128
    if size != 3 or not 14 <= side <= 112 or channels * filters < fewest_pairs:
        return None
    return 6 if side > 56 or (side == 56 and channels > 64) else 4


def training_tile(side: int, channels: int, filters: int, size: int) -> int | None:
    return 4 if size == 3 and channels * filters >= _FEWEST_PAIRS and side >= 14 else None


def _tile_for(layer: Any, shape: tuple, choose: TileChoice) -> int | None:
    if not is_ordinary_conv(layer) or (layer.strides, layer.padding) != ((1, 1), "same"):
        return None
    # In 16 bits the transforms would lose most of the digits.
    if layer.kernel_size not in ((3, 3), (5, 5)) or layer.compute_dtype != "float32":
        return None
    return choose(min(n or 56 for n in shape[:2]), shape[2], layer.filters, layer.kernel_size[0])


@model_pass
def use_winograd(graph: Graph, choose: TileChoice = tensorflow_tile) -> Graph:
    """Computes wide 3x3 convolutions with a quarter of the multiplications. For processors."""
    shapes, steps = graph.shapes(), []
    for step in graph.steps:
        conv, shape = step.layer, shapes[step.inputs[0]]
        if tile := _tile_for(conv, shape, choose):
            layer = WinogradConv2D(
                conv.filters,
                conv.kernel_size[0],
                tile,
                conv.activation,
                name=conv.name,
                dtype="float32",
            )
            layer.build((None, *shape))
            kernel, bias = arrays_of(conv)
            layer.set_weights([winograd_transforms.transform_kernel(np, kernel, layer.plan), bias])
            step = dataclasses.replace(step, layer=layer)
        steps.append(step)
    return graph.with_steps(steps)


def winograd_for_training(model: keras.Model, choose: TileChoice = training_tile) -> keras.Model:
    """A model that trains the very weights of `model`, with fewer multiplications both ways."""

    def swap(layer: keras.Layer) -> keras.Layer:
        tile = is_ordinary_conv(layer) and _tile_for(layer, layer.input.shape[1:], choose)
        return TrainableWinograd(layer, tile) if tile else layer

    return keras.models.clone_model(model, clone_function=swap)

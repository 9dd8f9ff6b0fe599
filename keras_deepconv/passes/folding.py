"""Passes that move fixed arithmetic into the weights of a convolution."""

import dataclasses

import keras
import numpy as np
from keras import layers

from keras_deepconv.layers import InputAdapter, PreprocessInput
from keras_deepconv.passes.convolutions import arrays_of, conv_like, is_ordinary_conv
from keras_deepconv.passes.graph import INPUT, Graph, Step, model_pass


@model_pass
def fold_batch_norm(graph: Graph) -> Graph:
    """Makes each convolution, batch norm and ReLU one convolution.

    Args:
        graph: A Functional or Sequential Keras model.

    Returns:
        A model for inference with the same outputs.

    Raises:
        UsageError: If the model is subclassed, or has several inputs or outputs.

    Example:
        >>> faster = passes.fold_batch_norm(applications.GoogLeNet(weights="torchvision"))
    """
    replaced: dict[int, Step] = {}
    for step in graph.steps:
        conv, norm = step.layer, graph.only_reader(step.output)
        if not is_ordinary_conv(conv) or conv.activation is not keras.activations.linear:
            continue
        if not (
            norm and type(norm.layer) is layers.BatchNormalization and norm.layer.axis in (-1, 3)
        ):
            continue
        gamma = norm.layer.gamma.numpy() if norm.layer.scale else 1
        beta = norm.layer.beta.numpy() if norm.layer.center else 0
        factor = gamma / np.sqrt(norm.layer.moving_variance.numpy() + norm.layer.epsilon)
        kernel, bias = arrays_of(conv)
        bias = (bias - norm.layer.moving_mean.numpy()) * factor + beta
        after = graph.only_reader(norm.output)
        last = after if after and _is_plain_relu(after.layer) else norm
        folded = conv_like(conv, kernel * factor, bias, activation=None if last is norm else "relu")
        replaced[last.output] = Step(folded, step.inputs, last.output)
    return graph.with_steps(replaced.get(step.output, step) for step in graph.steps)


def _is_plain_relu(layer: keras.Layer) -> bool:
    return type(layer) is layers.ReLU and not (
        layer.max_value is not None or layer.negative_slope or layer.threshold
    )


@model_pass
def fold_input(graph: Graph) -> Graph:
    """Moves the input's channel order and scale into the first kernel.

    The mean stays as one subtraction: in the bias, it would also be taken from the zero padding.

    Args:
        graph: A Functional or Sequential Keras model.

    Returns:
        A model for inference with the same outputs.

    Raises:
        UsageError: If the model is subclassed, or has several inputs or outputs.

    Example:
        >>> faster = passes.fold_input(applications.VGG16(weights="torchvision"))
    """
    tensor = INPUT
    while (step := graph.only_reader(tensor)) and type(step.layer) in (
        PreprocessInput,
        InputAdapter,
    ):
        tensor = step.output
    first = graph.only_reader(tensor)
    if first and type(first.layer) is layers.ZeroPadding2D:
        first = graph.only_reader(first.output)
    if (
        tensor == INPUT
        or graph.input_shape[-1] != 3
        or not first
        or not is_ordinary_conv(first.layer)
    ):
        return graph

    # These layers are affine, so their outputs for black and the three primaries define them.
    probes = np.vstack([np.zeros(3), 256 * np.eye(3)]).astype(np.float32).reshape(4, 1, 1, 3)
    black, *primaries = keras.ops.convert_to_numpy(graph.run(probes, [tensor])[0]).reshape(4, 3)
    mixing = (np.array(primaries, float) - black) / 256
    offset = (black @ np.linalg.inv(mixing)).tolist()
    kernel, bias = arrays_of(first.layer)
    mixed = conv_like(first.layer, np.einsum("ij,hwjk->hwik", mixing, kernel), bias)
    replaced = {
        tensor: Step(layers.Rescaling(1.0, offset, dtype="float32"), (INPUT,), tensor),
        first.output: dataclasses.replace(first, layer=mixed),
    }
    return graph.with_steps(replaced.get(step.output, step) for step in graph.steps)

"""Writes a graph's convolutional part in OpenVINO's ops, for one static input shape."""

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import activations, layers

from keras_deepconv.layers import (
    CeilMaxPooling2D,
    LocalResponseNormalization,
    Standardization,
    winograd_transforms,
)
from keras_deepconv.layers.channels import ChannelSlice
from keras_deepconv.layers.winograd import WinogradConv2D
from keras_deepconv.passes.convolutions import arrays_of, is_ordinary_conv
from keras_deepconv.passes.graph import INPUT, Graph, Step


@functools.cache
def import_openvino() -> Any:
    """The module, or None if it is not installed.

    Its model converter reports every import to Intel, unless the telemetry package is missing.
    """
    hides = "openvino_telemetry" not in sys.modules
    if hides:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    except ImportError:
        return None
    finally:
        if hides:
            del sys.modules["openvino_telemetry"]


def can_write(step: Step, input_shape: tuple) -> bool:
    """Whether this module has a writer for `step`, with all of its settings."""
    layer = step.layer
    if type(layer) not in _WRITERS or step.node is not None:
        return False
    is_on_vectors = type(layer) in _ON_VECTORS or (
        type(layer) in _ON_BOTH and len(input_shape) == 1
    )
    if len(input_shape) != (1 if is_on_vectors else 3):
        return False
    if type(layer) is layers.Dense:
        # A large kernel is better read once for a whole batch than once for each image.
        is_large = input_shape[0] * layer.units > 2**21
        if is_large or layer.lora_enabled or layer.quantization_mode:
            return False
    known = [activations.relu, activations.linear]
    if is_on_vectors:
        known.append(activations.softmax)
    return (
        getattr(layer, "activation", activations.linear) in known
        and (type(layer) is not layers.Conv2D or is_ordinary_conv(layer))
        and getattr(layer, "axis", -1) in (-1, 3)
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and not getattr(layer, "keepdims", False)
    )


def openvino_model(graph: Graph) -> Any:
    """Takes one `uint8` image and returns float32, both channels last."""
    writer = _Writer()
    pixels = writer.op.parameter([1, *graph.input_shape], np.uint8)
    tensors = {INPUT: writer.channels_first(writer.op.convert(pixels, np.float32))}
    for step in graph.steps:
        inputs = [tensors[tensor] for tensor in step.inputs]
        tensors[step.output] = _WRITERS[type(step.layer)](writer, step.layer, *inputs)
    output = tensors[graph.output]
    output = writer.channels_last(output) if len(output.shape) == 4 else output
    return import_openvino().Model([output], [pixels])


def _ints(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


class _Writer:
    """Has one method for each kind of layer.

    Between steps, tensors are channels first, as OpenVINO's ops require. OpenVINO cancels the
    transposes, and keeps the data channels last in memory.
    """

    def __init__(self) -> None:
        self.op = import_openvino().opset13

    def channels_first(self, x: Any) -> Any:
        return self.op.transpose(x, _ints([0, 3, 1, 2]))

    def channels_last(self, x: Any) -> Any:
        return self.op.transpose(x, _ints([0, 2, 3, 1]))

    # The four functions that `winograd_transforms` needs, with NumPy's names and arguments.
    def pad(self, x: Any, padding: Sequence[Sequence[int]]) -> Any:
        return self.op.pad(x, *map(_ints, zip(*padding, strict=True)), "constant")

    def reshape(self, x: Any, shape: Sequence[int]) -> Any:
        return self.op.reshape(x, _ints(shape), False)

    def take(self, x: Any, indices: np.ndarray, axis: int) -> Any:
        return self.op.gather(x, np.ascontiguousarray(indices, np.int32), axis)

    def matmul(self, first: Any, second: Any) -> Any:
        return self.op.matmul(first, second, False, False)

    def conv(self, layer: Any, x: Any) -> Any:
        kernel, bias = arrays_of(layer)
        y = self._convolution(x, kernel, layer.strides, layer.padding)
        return self._activate(layer, self.op.add(y, bias.reshape(1, -1, 1, 1)))

    def winograd_conv(self, layer: Any, x: Any) -> Any:
        count, channels, height, width = x.shape
        kernel, bias = layer.get_weights()
        tiling = winograd_transforms.Tiling(np, count, height, width, layer.plan)
        inputs = winograd_transforms.transform_input(self, self.channels_last(x), channels, tiling)
        y = winograd_transforms.multiply(
            self, inputs, self.op.constant(kernel, shared_memory=True), layer.filters, tiling
        )
        return self.channels_first(self._activate(layer, self.op.add(y, bias)))

    def zero_padding(self, layer: Any, x: Any) -> Any:
        return self.pad(x, [(0, 0), (0, 0), *layer.padding])

    def rescaling(self, layer: Any, x: Any) -> Any:
        scale, offset = (
            np.reshape(np.float32(v), (1, -1, 1, 1)) for v in (layer.scale, layer.offset)
        )
        return self.op.add(self.op.multiply(x, scale), offset)

    def standardization(self, layer: Any, x: Any) -> Any:
        shape = (1, -1, 1, 1)[: len(x.shape)]
        mean, scale = (array.reshape(shape) for array in layer.get_weights())
        return self.op.multiply(self.op.subtract(x, mean), scale)

    def max_pool(self, layer: Any, x: Any) -> Any:
        padding = "SAME_UPPER" if layer.padding == "same" else "VALID"
        return self._max_pool(x, layer.strides, layer.pool_size, auto_pad=padding)

    def ceil_max_pool(self, _: Any, x: Any) -> Any:
        return self._max_pool(x, (2, 2), (3, 3), overhang=1)

    def lrn(self, layer: Any, x: Any) -> Any:
        size = 2 * layer.depth_radius + 1
        return self.op.lrn(x, _ints([1]), layer.alpha * size, layer.beta, layer.bias, size)

    def concatenate(self, _: Any, *inputs: Any) -> Any:
        return self.op.concat(list(inputs), 1)

    def channel_slice(self, layer: Any, x: Any) -> Any:
        return self.op.slice(x, *(_ints([n]) for n in (layer.start, layer.stop, 1, 1)))

    def global_average(self, _: Any, x: Any) -> Any:
        return self.op.reduce_mean(x, _ints([2, 3]))

    def dense(self, layer: Any, x: Any) -> Any:
        kernel, bias = arrays_of(layer)
        return self._activate(layer, self.op.add(self.matmul(x, kernel), bias))

    def softmax(self, _: Any, x: Any) -> Any:
        return self.op.softmax(x, 1)

    def _convolution(self, x: Any, kernel: np.ndarray, strides: Any, padding: str) -> Any:
        filters = np.ascontiguousarray(kernel.transpose(3, 2, 0, 1), np.float32)
        automatic = "SAME_UPPER" if padding == "same" else "VALID"
        return self.op.convolution(x, filters, list(strides), [0, 0], [0, 0], [1, 1], automatic)

    def _max_pool(self, x: Any, strides: Any, size: Any, overhang: int = 0, **options: Any) -> Any:
        pooled = self.op.max_pool(
            x, list(strides), [1, 1], [0, 0], [overhang] * 2, list(size), **options
        )
        return pooled.output(0)

    def _activate(self, layer: Any, x: Any) -> Any:
        if layer.activation.__name__ == "softmax":
            return self.softmax(layer, x)
        return self.op.relu(x) if layer.activation.__name__ == "relu" else x


_ON_VECTORS: dict[type, Any] = {
    layers.Dense: _Writer.dense,
    layers.Activation: _Writer._activate,
    layers.Softmax: _Writer.softmax,
}
_ON_BOTH = (Standardization, layers.Concatenate)
_WRITERS: dict[type, Any] = {
    **_ON_VECTORS,
    layers.Conv2D: _Writer.conv,
    WinogradConv2D: _Writer.winograd_conv,
    layers.ZeroPadding2D: _Writer.zero_padding,
    layers.Rescaling: _Writer.rescaling,
    Standardization: _Writer.standardization,
    layers.MaxPooling2D: _Writer.max_pool,
    CeilMaxPooling2D: _Writer.ceil_max_pool,
    LocalResponseNormalization: _Writer.lrn,
    layers.Concatenate: _Writer.concatenate,
    ChannelSlice: _Writer.channel_slice,
    layers.GlobalAveragePooling2D: _Writer.global_average,
}

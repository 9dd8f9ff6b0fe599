"""Writes `.caffemodel` files from the wire format up, sharing nothing with the importer."""

import numpy as np


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number, payload):
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _blob(array, v1):
    data = _field(5, array.astype("<f4").tobytes())
    if not v1:
        return data + _field(7, _field(1, b"".join(map(_varint, array.shape))))
    shape = (1,) * (4 - array.ndim) + array.shape
    return b"".join(_varint(i << 3) + _varint(n) for i, n in enumerate(shape, start=1)) + data


def caffemodel(layers, v1):
    """`layers` maps names to arrays. Each is followed by a weightless layer, as in real files."""
    layer_field, name_field, blobs_field = (2, 4, 6) if v1 else (100, 1, 7)
    parts = [_field(1, b"net")]
    for name, arrays in layers.items():
        blobs = b"".join(_field(blobs_field, _blob(array, v1)) for array in arrays)
        parts.append(_field(layer_field, _field(name_field, name.encode()) + blobs))
        parts.append(_field(layer_field, _field(name_field, f"{name}_relu".encode())))
    return b"".join(parts)


class Prototxt:
    """A chain of layers in Caffe's text form, with random weights for those that have any."""

    def __init__(self, top="data", text=""):
        self.top, self.text, self.layers = top, text, {}
        self._random = np.random.default_rng(0)

    def add(self, name, kind, settings="", kernel_shape=None, relu=True):
        self.text += f'layer {{ name: "{name}" type: "{kind}" bottom: "{self.top}" top: "{name}"'
        self.text += f" {settings} }}\n"
        self.top = name
        if kernel_shape:
            scale = np.sqrt(1.5 / np.prod(kernel_shape[1:]))
            kernel = self._random.standard_normal(kernel_shape, np.float32) * scale
            self.layers[name] = [kernel, self._random.normal(size=kernel_shape[0])]
            if relu:
                self.add(f"{name}_relu", "ReLU")

    def conv(self, name, inputs, outputs, size):
        settings = (
            f"convolution_param {{ num_output: {outputs} kernel_size: {size} pad: {size // 2} }}"
        )
        self.add(name, "Convolution", settings, (outputs, inputs, size, size))

    def dense(self, name, inputs, outputs, relu=True):
        settings = f"inner_product_param {{ num_output: {outputs} }}"
        self.add(name, "InnerProduct", settings, (outputs, inputs), relu)

    def pool(self, name, kind, size, stride):
        self.add(
            name,
            "Pooling",
            f"pooling_param {{ pool: {kind} kernel_size: {size} stride: {stride} }}",
        )

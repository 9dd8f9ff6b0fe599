"""Caffe's `.caffemodel`, in both the V1 (`layers`) and the newer (`layer`) form."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from keras_deepconv.records import BVLC_INPUT, KERAS_INPUT
from keras_deepconv.weights.formats.checkpoint import Checkpoint, kernel_to_keras

# The fields of Caffe's schema that hold weights. Packed numbers are declared as bytes, which
# are encoded in the same way, so that NumPy can read them without a Python loop.
_SCHEMA = """
name: "caffe_weights.proto"
message_type {
  name: "Shape"
  field { name: "dim" number: 1 label: LABEL_REPEATED type: TYPE_INT64 }
}
message_type {
  name: "Blob"
  field { name: "num" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "channels" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "height" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "width" number: 4 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "data" number: 5 label: LABEL_REPEATED type: TYPE_BYTES }
  field { name: "shape" number: 7 label: LABEL_OPTIONAL type_name: "Shape" }
  field { name: "double_data" number: 8 label: LABEL_REPEATED type: TYPE_BYTES }
}
message_type {
  name: "V1Layer"
  field { name: "name" number: 4 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "blobs" number: 6 label: LABEL_REPEATED type_name: "Blob" }
}
message_type {
  name: "Layer"
  field { name: "name" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "blobs" number: 7 label: LABEL_REPEATED type_name: "Blob" }
}
message_type {
  name: "Net"
  field { name: "layers" number: 2 label: LABEL_REPEATED type_name: "V1Layer" }
  field { name: "layer" number: 100 label: LABEL_REPEATED type_name: "Layer" }
}
"""
_RENAMED = {
    "fc6": "fc1",
    "fc7": "fc2",
    "fc8": "predictions",
    "loss3/classifier": "predictions",
    **{
        f"loss{head}/{theirs}": f"aux{head}_{ours}"
        for head in (1, 2)
        for theirs, ours in (("conv", "conv"), ("fc", "fc"), ("classifier", "predictions"))
    },
}


def read(path: Path) -> Checkpoint:
    net = _net_class().FromString(path.read_bytes())
    layers = {}
    for layer in (*net.layers, *net.layer):
        if layer.blobs:
            name = _our_name(layer.name)
            kernel, *others = (_array(blob) for blob in layer.blobs)
            if (
                kernel.shape[:2] == (1, 1) and "conv" not in name
            ):  # V1 gives a dense kernel four axes.
                kernel = kernel[0, 0]
            layers[name] = [kernel_to_keras(name, kernel), *(other.ravel() for other in others)]
    # Oxford's VGGs take the same input as Keras's, which were converted from them.
    normalization = BVLC_INPUT if "conv1_7x7_s2" in layers else KERAS_INPUT
    return Checkpoint(str(path), layers, normalization)


def _our_name(name: str) -> str:
    if oxford := re.fullmatch(r"conv(\d)_(\d)", name):
        return f"block{oxford[1]}_conv{oxford[2]}"
    return _RENAMED.get(name, name.replace("/", "_"))


def _array(blob: Any) -> np.ndarray:
    shape = tuple(blob.shape.dim) or (blob.num, blob.channels, blob.height, blob.width)
    chunks, dtype = (blob.double_data, "<f8") if blob.double_data else (blob.data, "<f4")
    return np.frombuffer(b"".join(chunks), dtype).reshape(shape)


@functools.cache
def _net_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))

"""An ONNX file, which takes any number of crops at once."""

import json
import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_deepconv._util.extras import require_extra
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.single_file import SingleFile, crop_function
from keras_deepconv.inference.runtimes.exported import CARD_KEY
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.graph import Graph

_OPSET = 17
_LARGE_KERNEL = 2**20  # Numbers.


def write(models: Sequence[LabelledModel], settings: Settings) -> Export:
    require_extra("tf2onnx", "Exporting to ONNX")
    require_extra("onnxruntime", "Exporting to ONNX")
    file = SingleFile(models[0], settings, ".onnx")
    with file.converting():
        model = _convert(file.graph)
    model.metadata_props.add(key=CARD_KEY, value=json.dumps(file.card))
    return file.publish(model.SerializeToString())


def _convert(graph: Graph) -> Any:
    """Converts `graph` with its large dense kernels as inputs, and then stores their values.

    The converter copies every constant dozens of times, which for VGG-16 would take over 20 GB.
    """
    import onnx
    import tf2onnx

    large = [v for v in graph.variables if v.ndim == 2 and math.prod(v.shape) > _LARGE_KERNEL]
    kernels = {f"large_kernel_{index}": variable for index, variable in enumerate(large)}
    on_crops, crop_spec = crop_function(graph, batch_size=None)

    def run(pixels: tf.Tensor, *values: tf.Tensor) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(list(zip(large, values, strict=True))):
            return on_crops.python_function(pixels)

    specs = [crop_spec, *(tf.TensorSpec(v.shape, v.dtype, name) for name, v in kernels.items())]
    function = tf.function(run, specs, autograph=False)
    model, _ = tf2onnx.convert.from_function(function, specs, opset=_OPSET)
    for given in list(model.graph.input):
        if given.name in kernels:
            values = kernels[given.name].numpy()
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, given.name))
            model.graph.input.remove(given)
    return model

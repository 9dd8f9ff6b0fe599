"""Writing a SavedModel that TF Serving can run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from keras_deepconv.errors import ExportError
from keras_deepconv.models.exports import GRAPH_FILE

EXAMPLE_KEY = "image/encoded"
# For each signature's name, its function followed by the specs of its inputs.
Endpoints = Mapping[str, tuple[Any, ...]]
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def write(
    folder: Path,
    endpoints: Endpoints,
    variables: Sequence[keras.Variable],
) -> None:
    """Writes a SavedModel.

    Raises:
        ExportError: If a layer needs Python or XLA, which the stock server does not have.
    """
    module = tf.Module()
    # Track only the plain variables. Tracking the Keras model would store them twice, add the
    # optimizer's state, and leave the copies that the graph reads unrestored.
    module.weights = [variable.value for variable in variables]
    signatures = {}
    for name, (function, *specs) in endpoints.items():
        signatures[name] = tf.function(function, autograph=False).get_concrete_function(*specs)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)

    path = folder / GRAPH_FILE
    proto = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    graph = proto.meta_graphs[0]
    _require_core_ops(graph.graph_def)
    if "classify" in endpoints:
        graph.signature_def["classify"].method_name = tf.saved_model.CLASSIFY_METHOD_NAME
    path.write_bytes(proto.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is that of the file before the edit.


def _require_core_ops(graph: Any) -> None:
    for function in graph.library.function:
        for node in function.node_def:
            needs_xla = "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b
            if node.op in _PYTHON_OPS or needs_xla or node.op.startswith("Xla"):
                need = "calls Python" if node.op in _PYTHON_OPS else "demands XLA"
                raise ExportError(f"Layer {node.name!r} {need}, which TF Serving cannot do.")


def as_example(content: bytes) -> tf.train.Example:
    example = tf.train.Example()
    example.features.feature[EXAMPLE_KEY].bytes_list.value.append(content)
    return example

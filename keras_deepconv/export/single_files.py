"""LiteRT and ONNX files: `uint8` crops in, probabilities out, with the model card inside."""

import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv._util.extras import require_extra
from keras_deepconv.inference.runtimes.exported import CARD_KEY
from keras_deepconv.layers import LocalResponseNormalization
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import classifier_step

# LRN squares its input, which 8 bits cannot follow.
_KEPT_IN_FLOAT = (LocalResponseNormalization,)


def _function(graph: Graph, batch: int | None) -> tuple[Any, tf.TensorSpec]:
    def run(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"probabilities": graph.run(tf.cast(pixels, tf.float32))}

    spec = tf.TensorSpec((batch, *graph.input_shape), tf.uint8, "pixels")
    return tf.function(run, [spec], autograph=False), spec


def onnx_bytes(graph: Graph, card: dict[str, Any]) -> bytes:
    tf2onnx = require_extra("tf2onnx", "Exporting to ONNX")
    function, spec = _function(graph, None)
    model, _ = tf2onnx.convert.from_function(function, [spec], opset=17)
    model.metadata_props.add(key=CARD_KEY, value=json.dumps(card))
    return model.SerializeToString()


def litert_bytes(graph: Graph, card: dict[str, Any], calibration: Sequence[np.ndarray]) -> bytes:
    """In int8 if there are `calibration` crops, and otherwise in float32."""
    schema = require_extra("ai_edge_litert.schema_py_generated", "Exporting to LiteRT")
    import flatbuffers

    with warnings.catch_warnings(action="ignore"):
        content = _converter(graph).convert()
        if calibration:
            content = _quantize(graph, content, calibration, schema)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(json.dumps(card).encode(), np.uint8)
    entry.name, entry.buffer = CARD_KEY, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or ()), entry]
    builder = flatbuffers.Builder(len(content) + buffer.data.size + 2**16)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _converter(graph: Graph) -> Any:
    function, _ = _function(graph, 1)
    return tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])


def _quantize(graph: Graph, in_float: bytes, crops: Sequence[np.ndarray], schema: Any) -> bytes:
    def samples() -> Iterator[list[np.ndarray]]:
        return ([crop[None]] for crop in crops)

    converter = _converter(graph)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    # Logits in 8 bits would tie close classes, and give probabilities in steps of 1/256.
    head = graph.steps[graph.steps.index(classifier_step(graph)) :]
    norms = [step for step in graph.steps if isinstance(step.layer, _KEPT_IN_FLOAT)]
    layers = [step.layer.name for step in (*norms, *head)]
    subgraph = schema.Model.GetRootAs(in_float).Subgraphs(0)
    made = (subgraph.Operators(i).Outputs(0) for i in range(subgraph.OperatorsLength()))
    names = [subgraph.Tensors(tensor).Name().decode() for tensor in made]
    kept = [name for name in names if any(layer in name for layer in layers)]
    kept.append(names[-1])  # The last op's output is named after the function.
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=kept)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=samples, debug_options=options
    )
    return debugger.get_nondebug_quantized_model()

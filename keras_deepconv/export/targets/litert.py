"""A LiteRT file in float32 or int8, which takes one crop at a time."""

import dataclasses
import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from keras_deepconv._util.digests import digest_of_arrays
from keras_deepconv._util.extras import require_extra
from keras_deepconv.export import int8
from keras_deepconv.export.job import Card, Export, Settings
from keras_deepconv.export.single_file import SingleFile, crop_function
from keras_deepconv.inference.runtimes.exported import CARD_KEY
from keras_deepconv.layers import LocalResponseNormalization
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.graph import Graph

_SUFFIX = ".tflite"


def write(models: Sequence[LabelledModel], settings: Settings) -> Export:
    schema = require_extra("ai_edge_litert.schema_py_generated", "Exporting to LiteRT")
    if settings.precision == "int8":
        return _write_int8(models[0], settings, schema)
    file = SingleFile(models[0], settings, _SUFFIX)
    with file.converting(), warnings.catch_warnings(action="ignore"):
        content = _converter(file.graph).convert()
    return file.publish(_with_card(content, file.card, schema))


def _write_int8(model: LabelledModel, settings: Settings, schema: Any) -> Export:
    crops = int8.sample_crops(model, settings)
    calibration, held_back = crops[::2], crops[1::2]
    file = SingleFile(model, settings, _SUFFIX, calibration=digest_of_arrays(calibration))
    with file.converting(), warnings.catch_warnings(action="ignore"):
        content = _quantize(file.graph, calibration, schema)
    found = file.run(_with_card(content, file.card, schema), held_back)
    agreement = int8.require_agreement(model, held_back, found, settings.min_agreement)
    card = file.card | {"agreement": {"share": agreement, "images": len(held_back)}}
    result = file.save(_with_card(content, card, schema))
    return dataclasses.replace(result, agreement=agreement, agreement_photos=len(held_back))


def _converter(graph: Graph) -> Any:
    function, _ = crop_function(graph, batch_size=1)
    return tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])


def _with_card(content: bytes, card: Card, schema: Any) -> bytes:
    import flatbuffers

    model = schema.ModelT.InitFromPackedBuf(content, 0)
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(json.dumps(card).encode(), np.uint8)
    entry.name, entry.buffer = CARD_KEY, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or ()), entry]
    builder = flatbuffers.Builder(len(content) + buffer.data.size + 2**16)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _quantize(graph: Graph, crops: np.ndarray, schema: Any) -> bytes:
    def samples() -> Iterator[list[np.ndarray]]:
        return ([crop[None]] for crop in crops)

    converter = _converter(graph)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    options = tf.lite.experimental.QuantizationDebugOptions(
        denylisted_nodes=_tensors_kept_in_float(graph, schema)
    )
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=samples, debug_options=options
    )
    return debugger.get_nondebug_quantized_model()


def _tensors_kept_in_float(graph: Graph, schema: Any) -> list[str]:
    """The converter's names for the outputs of the layers that 8 bits would spoil."""
    # LRN squares its input, which needs more than 8 bits.
    norms = [step for step in graph.steps if isinstance(step.layer, LocalResponseNormalization)]
    # Logits in 8 bits would tie close classes, and give probabilities in steps of 1/256.
    weighted = [isinstance(step.layer, layers.Dense | layers.Conv2D) for step in graph.steps]
    head = graph.steps[max(np.flatnonzero(weighted), default=0) :]
    layer_names = [step.layer.name for step in (*norms, *head)]

    subgraph = schema.Model.GetRootAs(_converter(graph).convert()).Subgraphs(0)
    outputs = (subgraph.Operators(i).Outputs(0) for i in range(subgraph.OperatorsLength()))
    names = [subgraph.Tensors(tensor).Name().decode() for tensor in outputs]
    kept = [name for name in names if any(layer in name for layer in layer_names)]
    return [*kept, names[-1]]  # The last op's output is named after the function.

"""Running a graph in bfloat16."""

import dataclasses

from keras import layers

from keras_deepconv.layers import InputAdapter, PreprocessInput
from keras_deepconv.passes.copying import copy_layer
from keras_deepconv.passes.graph import Graph, Step, is_stock, model_pass
from keras_deepconv.passes.heads import classifier_step

_INPUT_LAYERS = (PreprocessInput, InputAdapter, layers.Rescaling, layers.Normalization)


@model_pass
def in_bfloat16(graph: Graph) -> Graph:
    """Copies a classifier into bfloat16, except its input's normalisation and its last layer."""
    shapes, steps = graph.shapes(), []
    has_dense = any(isinstance(step.layer, layers.Dense) for step in graph.steps)
    end = graph.steps.index(classifier_step(graph)) if has_dense else len(graph.steps)
    for step in graph.steps[:end]:
        if _can_narrow(step):
            changes = {"dtype": "bfloat16"}
            if hasattr(step.layer, "kernel_initializer"):
                changes["kernel_initializer"] = "zeros"  # Random numbers would be overwritten.
            narrow = copy_layer(step.layer, shapes[step.inputs[0]], **changes)
            step = dataclasses.replace(step, layer=narrow)
        steps.append(step)
    return graph.with_steps([*steps, *graph.steps[end:]])


def _can_narrow(step: Step) -> bool:
    layer = step.layer
    if not isinstance(layer, layers.Layer) or not is_stock(layer) or step.node is not None:
        return False
    return not isinstance(layer, _INPUT_LAYERS)

"""Narrower numbers."""

import dataclasses

from keras import layers

from keras_deepconv.layers import InputAdapter, PreprocessInput
from keras_deepconv.passes.graph import Graph, model_pass
from keras_deepconv.passes.heads import classifier_step


@model_pass
def in_bfloat16(graph: Graph) -> Graph:
    """Copies a classifier into bfloat16, but for its input's normalisation and its last layer."""
    shapes, steps = graph.shapes(), []
    dense = [step for step in graph.steps if isinstance(step.layer, layers.Dense)]
    end = graph.steps.index(classifier_step(graph)) if dense else len(graph.steps)
    for step in graph.steps[:end]:
        layer = step.layer
        is_input = isinstance(layer, PreprocessInput | InputAdapter | layers.Rescaling)
        if isinstance(layer, layers.Layer) and not is_input and step.node is None:
            config = layer.get_config() | {"dtype": "bfloat16"}
            config |= {"kernel_initializer": "zeros"} if "kernel_initializer" in config else {}
            narrow = type(layer).from_config(config)
            if layer.weights:
                narrow.build((None, *shapes[step.inputs[0]]))
                for copy, original in zip(narrow.weights, layer.weights, strict=True):
                    copy.assign(original)
            step = dataclasses.replace(step, layer=narrow)
        steps.append(step)
    return graph.with_steps([*steps, *graph.steps[end:]])

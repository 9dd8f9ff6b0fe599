"""Copies of layers, and of a graph as a model that can be saved."""

import dataclasses
from collections import Counter
from typing import Any

import keras

from keras_deepconv.passes.graph import Graph


def copy_layer(layer: Any, input_shape: tuple, **changes: Any) -> Any:
    """A new layer with the weights of `layer`, and with `changes` to its config."""
    copy = type(layer).from_config(layer.get_config() | changes)
    if getattr(layer, "weights", None):
        copy.build((None, *input_shape))
        for new, old in zip(copy.weights, layer.weights, strict=True):
            new.assign(old)
        if isinstance(copy, keras.layers.Normalization):
            copy.finalize_state()  # It computes with constants that it derives from its weights.
    return copy


def standalone_model(graph: Graph, name: str) -> keras.Model:
    """Copies every layer. Joined networks share layer names, so the second "x" becomes "x.2"."""
    shapes, seen, steps = graph.shapes(), Counter[str](), []
    for step in graph.steps:
        layer_name = step.layer.name
        seen[layer_name] += 1
        if seen[layer_name] > 1:
            layer_name = f"{layer_name}.{seen[layer_name]}"
        layer = copy_layer(step.layer, shapes[step.inputs[0]], name=layer_name)
        steps.append(dataclasses.replace(step, layer=layer))
    return graph.with_steps(steps).to_model(name)

"""A graph as a model that can be saved, even where it joins networks whose layers share names."""

import dataclasses
from collections import Counter

import keras

from keras_deepconv.passes.graph import Graph


def standalone_model(graph: Graph, name: str) -> keras.Model:
    """Copies every layer. The second to be called "x" becomes "x.2"."""
    shapes, seen, steps = graph.shapes(), Counter[str](), []
    for step in graph.steps:
        config = step.layer.get_config()
        seen[step.layer.name] += 1
        if (count := seen[step.layer.name]) > 1:
            config["name"] = f"{step.layer.name}.{count}"
        layer = type(step.layer).from_config(config)
        if getattr(step.layer, "weights", None):
            layer.build((None, *shapes[step.inputs[0]]))
            for copy, original in zip(layer.weights, step.layer.weights, strict=True):
                copy.assign(original)
        steps.append(dataclasses.replace(step, layer=layer))
    return graph.with_steps(steps).to_model(name)

"""Finding and opening up the end of a classifier."""

import copy
import dataclasses

import keras
from keras import layers

from keras_deepconv.errors import UsageError
from keras_deepconv.passes.graph import Graph, Step


def without_activation(layer: keras.Layer) -> keras.Layer:
    """A layer that shares the weights of `layer`, and stops before its activation."""
    linear = type(layer).from_config(layer.get_config() | {"activation": None})
    # Building would allocate and fill a second kernel. `copy.copy` would pickle the layer.
    linear.__dict__.update(vars(layer) | {"activation": keras.activations.linear})
    for history in ("_inbound_nodes", "_outbound_nodes"):
        linear.__dict__[history] = copy.copy(getattr(layer, history))
    return linear


def split_activation(graph: Graph, step: Step) -> tuple[Graph, int]:
    """Returns an equal graph, and the tensor in it that `step` makes before its activation."""
    activation = getattr(step.layer, "activation", keras.activations.linear)
    if isinstance(step.layer, layers.Activation | layers.ReLU | layers.Softmax):
        return graph, step.inputs[0]
    if activation is keras.activations.linear:
        return graph, step.output
    linear = Step(without_activation(step.layer), step.inputs)
    after = layers.Activation(activation, dtype=step.layer.dtype_policy)
    pair = (linear, dataclasses.replace(step, layer=after, inputs=(linear.output,)))
    steps = [new for old in graph.steps for new in (pair if old is step else (old,))]
    return graph.with_steps(steps), linear.output


def last_activation(graph: Graph) -> str:
    layer = graph.steps[-1].layer
    if isinstance(layer, layers.Softmax):
        return "softmax"
    return getattr(getattr(layer, "activation", None), "__name__", "linear")


def logits(graph: Graph) -> Graph:
    """`graph` without its final softmax or sigmoid."""
    opened, tensor = split_activation(graph, graph.steps[-1])
    return opened.up_to(tensor)


def classifier_step(graph: Graph) -> Step:
    """The last dense layer. Its input is the model's feature vector."""
    for step in reversed(graph.steps):
        if isinstance(step.layer, layers.Dense):
            return step
    raise UsageError("The model has no dense layer to classify with.")

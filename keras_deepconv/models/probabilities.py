"""Makes a classifier's graph end in one probability for each class."""

import dataclasses

import keras
from keras import layers

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError
from keras_deepconv.models.untouched import Untouched
from keras_deepconv.passes.features import joined
from keras_deepconv.passes.graph import Graph, is_stock
from keras_deepconv.passes.heads import last_activation, logits


def ending_in_probabilities(
    graph: Graph, untouched: Untouched, name: str
) -> tuple[Graph, Untouched, bool]:
    """Adds what is missing to both. The third value says whether the model is multi-label."""
    shape = graph.shapes()[graph.output]
    if len(shape) != 1:
        raise UsageError(f"{name} is not a classifier: it has no top, and returns shape {shape}.")
    activation = last_activation(graph)
    if activation == "linear":
        if not any(_may_classify(step.layer) for step in graph.steps):
            raise UsageError(
                f"{name} is not a classifier: it has no top, and returns shape {shape}. If those "
                "are logits, add a Softmax layer."
            )
        activation = "sigmoid" if shape == (1,) or _has_binary_loss(untouched.model) else "softmax"
        log.info(f"{name} returns logits, so a {activation} is added.")
        graph = graph.then(layers.Activation(activation, dtype="float32"))
        untouched = dataclasses.replace(untouched, activation=activation)
    if shape != (1,):
        return graph, untouched, activation == "sigmoid"
    if activation == "softmax":
        raise UsageError(f"{name} takes the softmax of one output, which is always 1.")
    return _with_both_classes(graph), untouched, False


def _may_classify(layer: keras.Layer) -> bool:
    return isinstance(layer, layers.Dense) or (not is_stock(layer) and bool(layer.weights))


def _has_binary_loss(model: keras.Model) -> bool:
    """Several logits that were trained with a binary cross-entropy are each a class's own odds."""
    loss = getattr(model, "loss", None)
    if isinstance(loss, dict) and "main" in loss:
        loss = loss["main"]
    # A loss is a name, a function, an object or, in a saved file, the config of one.
    described = str(getattr(loss, "name", loss)).lower().replace("_", "")
    return "binarycrossentropy" in described or "binaryfocalcrossentropy" in described


def _with_both_classes(graph: Graph) -> Graph:
    """A binary model's one output is the probability of its second class."""
    try:
        score = logits(graph)
    except UsageError:
        complement = graph.then(layers.Rescaling(-1.0, 1.0, dtype="float32"))
        return joined([complement, graph], layers.Concatenate(dtype="float32"))
    # Opposite halves of the logit have the same softmax, and give Grad-CAM both classes.
    halves = [score.then(layers.Rescaling(factor, dtype="float32")) for factor in (-0.5, 0.5)]
    return joined(halves, layers.Concatenate(dtype="float32")).then(layers.Softmax(dtype="float32"))

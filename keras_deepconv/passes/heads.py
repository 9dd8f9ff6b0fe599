"""The end of a classifier: whether it returns probabilities, and where its logits are."""

import copy
import math
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers, ops

from keras_deepconv.errors import UsageError
from keras_deepconv.passes.graph import INPUT, Graph, Step, has_kernel, is_stock
from keras_deepconv.passes.probing import as_array, eagerly, probe_inputs, run_on_array

_ROUNDING = 0.02  # A model may compute its probabilities in bfloat16.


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
    if not is_stock(step.layer):  # Its `activation`, if it has one, need not come last.
        return graph, step.output
    if isinstance(step.layer, layers.Activation | layers.ReLU | layers.Softmax):
        return graph, step.inputs[0]
    activation = getattr(step.layer, "activation", keras.activations.linear)
    if activation is keras.activations.linear or isinstance(step.layer, layers.RNN):
        return graph, step.output
    linear = Step(without_activation(step.layer), step.inputs, node=step.node)
    activate = layers.Activation(activation, dtype=step.layer.dtype_policy)
    pair = (linear, Step(activate, (linear.output,), step.output))
    steps = [new for old in graph.steps for new in (pair if old is step else (old,))]
    return graph.with_steps(steps), linear.output


def last_activation(graph: Graph) -> str:
    """What the outputs are, found by running the graph: "softmax", "sigmoid" or "linear".

    "softmax" stands for any probabilities that sum to 1, such as an average of softmaxes, and
    "sigmoid" for any others.
    """
    ending = _find_ending(graph)
    return _kind_of_outputs(graph) if ending is None else ending.activation


def logits(graph: Graph) -> Graph:
    """`graph` without its final softmax or sigmoid.

    Raises:
        UsageError: If its probabilities are not the softmax or sigmoid of one of its tensors,
            or if its last feature map is hidden inside a layer.
    """
    if hiding := _step_that_hides_maps(graph):
        raise UsageError(
            f"Dense protocols and Grad-CAM need the feature maps inside {hiding.layer.name!r}, "
            "which can only be run as a whole. Protocols that take crops do work."
        )
    if ending := _find_ending(graph):
        return ending.logits
    if _kind_of_outputs(graph) == "linear":
        return graph
    raise UsageError(
        "Dense protocols and Grad-CAM need a model's logits, and this model's probabilities do "
        "not come from one final softmax or sigmoid layer. Protocols that take crops do work."
    )


def find_classifier_step(graph: Graph) -> Step | None:
    """The layer that gives the class scores. Its input is the model's feature vector.

    That is the last dense layer, or as in MobileNet a convolution on a map of one position.
    """
    for step in reversed(graph.steps):
        if isinstance(step.layer, layers.Dense):
            return step
    last = next((step for step in reversed(graph.steps) if has_kernel(step.layer)), None)
    if last and isinstance(last.layer, layers.Conv2D):
        reads_one_position = graph.shapes()[last.inputs[0]][:2] == (1, 1)
        if reads_one_position and ends_in_scores(graph):
            return last
    return None


def classifier_step(graph: Graph) -> Step:
    """As `find_classifier_step`, for the jobs that cannot do without it."""
    if step := find_classifier_step(graph):
        return step
    raise UsageError(
        "This needs the model's feature vector, which is the input of its last Dense layer, and "
        "found no such layer. Those inside a subclassed model or layer cannot be reached."
    )


def ends_in_scores(graph: Graph) -> bool:
    """Whether `graph` is a classifier, and not a backbone that returns features."""
    shapes = graph.shapes()
    if len(shapes[graph.output]) != 1 or not graph.steps:
        return False
    if _find_ending(graph):
        return True
    last = graph.maker(graph.output)
    while isinstance(last.layer, layers.Flatten | layers.Reshape) and last.inputs[0] != INPUT:
        last = graph.maker(last.inputs[0])
    is_linear = getattr(last.layer, "activation", None) is keras.activations.linear
    gives_one_vector = math.prod(shapes[last.output][:-1]) == 1
    if has_kernel(last.layer) and is_linear and gives_one_vector:
        return True
    return _kind_of_outputs(graph) == "softmax"


def feature_tensor(graph: Graph) -> int:
    """What a classifier's last layer reads, or else what a backbone returns."""
    return classifier_step(graph).inputs[0] if ends_in_scores(graph) else graph.output


def _step_that_hides_maps(graph: Graph) -> Step | None:
    """A user's layer or subclassed model that has convolutions inside and returns a vector."""
    for step in graph.steps:
        if is_stock(step.layer):
            continue
        has_kernels = any(len(weight.shape) == 4 for weight in getattr(step.layer, "weights", ()))
        if has_kernels and len(graph.shapes()[step.output]) == 1:
            return step
    return None


@dataclass(frozen=True)
class _Ending:
    activation: str
    logits: Graph


def _find_ending(graph: Graph) -> _Ending | None:
    """Runs only the last few steps, to find a tensor whose softmax or sigmoid is the output."""
    shapes, start = graph.shapes(), graph.output
    while start != INPUT and _only_rescores(graph.maker(start), shapes):
        start = graph.maker(start).inputs[0]
    if start != INPUT:
        graph, start = split_activation(graph, graph.maker(start))
    tensors = [start, *(step.output for step in graph.needed_for([graph.output], known=[start]))]
    scores = np.random.default_rng(0).normal(0, 3, (8, *shapes[graph.output])).astype(np.float32)
    activations = {"sigmoid": ops.sigmoid}
    if scores.shape[-1] > 1:  # Keras warns of a softmax over one value.
        activations["softmax"] = ops.softmax
    with eagerly():
        results = graph.run(None, tensors, given={start: ops.convert_to_tensor(scores)})
        *earlier, output = map(as_array, results)
        gaps = {
            (name, tensor): np.abs(as_array(activate(values)) - output).max()
            for tensor, values in zip(tensors[:-1], earlier, strict=True)
            for name, activate in activations.items()
        }
    close = {key: gap for key, gap in gaps.items() if gap < _ROUNDING}
    # After a log-softmax, two tensors fit equally well. The logits are the earlier one.
    for (name, tensor), gap in close.items():
        if gap <= min(close.values()) + 1e-5:
            return _Ending(name, graph.up_to(tensor))
    return None


def _only_rescores(step: Step, shapes: dict[int, tuple]) -> bool:
    """Whether `step` turns scores into other scores, as an activation or a temperature does."""
    sizes = [math.prod(weight.shape) for weight in getattr(step.layer, "weights", ())]
    keeps_shape = len(step.inputs) == 1 and shapes[step.inputs[0]] == shapes[step.output]
    return keeps_shape and all(size == 1 for size in sizes)


def _kind_of_outputs(graph: Graph) -> str:
    """Runs the whole graph, for models in which the last activation cannot be singled out."""
    x = probe_inputs(graph)
    outputs = run_on_array(graph, x)
    if not _are_fractions(outputs):
        return "linear"
    # Logits can lie between 0 and 1 by chance, but not for any weights of the last layer.
    random, count = np.random.default_rng(0), outputs.shape[-1]
    last = [v for v in graph.variables if v.shape[-1:] == (count,) and "variance" not in v.name]
    values = [random.normal(0, 5, variable.shape) for variable in last]
    pushed: list[np.ndarray] = []
    for sign in (1, -1):
        changed = [(variable, sign * value) for variable, value in zip(last, values, strict=True)]
        with eagerly(), keras.StatelessScope(changed):
            pushed.extend(row for row in run_on_array(graph, x) if np.isfinite(row).all())
    every = np.array([*outputs, *pushed])
    if _are_fractions(every):
        return "softmax" if _sum_to_one(every) else "sigmoid"
    # A fixed dense layer may add up the probabilities of related classes.
    return "softmax" if count > 1 and _sum_to_one(outputs) else "linear"


def _are_fractions(rows: np.ndarray) -> bool:
    return bool(rows.min() >= 0 and rows.max() <= 1 + _ROUNDING)


def _sum_to_one(rows: np.ndarray) -> bool:
    return bool(np.abs(rows.sum(-1) - 1).max() < _ROUNDING)

"""Identifies a model by its content, whatever its path or name."""

import functools
import types
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.digests import digest_of_arrays, digest_of_values
from keras_deepconv.passes.graph import INPUT, Graph, Step, can_open, is_stock

_NOT_ABOUT_ANSWERS = ("name", "trainable", "dtype", "seed")
# The weights' shapes say the rest. A whole config would change with the version of Keras.
_BESIDES_WEIGHTS = ("activation", "strides", "padding", "dilation_rate", "axis", "epsilon")
_START_AT_ZERO = ("bias", "beta", "moving_mean")
_DEEPEST = 12  # Functions and layers can refer to each other in a cycle.


def digest_of_graph(graph: Graph, variables: Sequence[keras.Variable] | None = None) -> str:
    """Changes with any weight, the input size, and the layers' kinds, settings and connections.

    It is the same in every process, and does not depend on the layers' names.

    Args:
        variables: The weights that count. By default, all of them.
    """
    positions = {INPUT: 0} | {step.output: n for n, step in enumerate(graph.steps, start=1)}
    steps = [
        [_describe(step.layer), _call_arguments(step), [positions[i] for i in step.inputs]]
        for step in graph.steps
    ]
    counted = graph.variables if variables is None else variables
    weights = digest_of_arrays(variable.numpy() for variable in counted)
    return digest_of_values(steps, graph.input_shape, weights)


def is_untrained(graph: Graph) -> bool:
    """Whether every bias is still zero, as it is only before the first step of training."""
    offsets = [variable for variable in graph.variables if variable.name in _START_AT_ZERO]
    return bool(offsets) and not any(variable.numpy().any() for variable in offsets)


def learnt_variables(graph: Graph) -> list[keras.Variable]:
    """The weights that hold more than the random numbers which they were built with."""
    if is_untrained(graph):
        return []
    random = {
        id(weight)
        for step in graph.steps
        if getattr(step.layer, "use_bias", False) and not step.layer.bias.numpy().any()
        for weight in step.layer.weights
    }
    return [variable for variable in graph.variables if id(variable) not in random]


def _call_arguments(step: Step) -> Any:
    """The constants in a call, such as the 127.5 of `x / 127.5`."""
    if step.node is None:
        return None
    return _describe([step.node.arguments.args, step.node.arguments.kwargs])


def _describe(value: Any, depth: int = 0) -> Any:
    """`value` in a form that JSON can hold, with no memory address, file name or layer name."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if depth > _DEEPEST:
        return None
    inner = functools.partial(_describe, depth=depth + 1)
    if isinstance(value, np.ndarray | np.generic):
        return digest_of_arrays([np.asarray(value)]) if value.dtype != object else None
    if isinstance(value, list | tuple):
        return [inner(one) for one in value]
    if isinstance(value, dict):
        kept = (key for key in value if key not in _NOT_ABOUT_ANSWERS and value[key] is not None)
        return {str(key): inner(value[key]) for key in kept}
    if isinstance(value, keras.Operation):
        return [type(value).__name__, inner(_settings_of(value))]
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, types.FunctionType):
        return inner(_parts_of(value))
    if isinstance(value, types.CodeType):
        return [value.co_code.hex(), inner(value.co_consts), value.co_names]
    return type(value).__name__


def _settings_of(layer: Any) -> Any:
    if is_stock(layer) and getattr(layer, "weights", None):
        return {key: getattr(layer, key, None) for key in _BESIDES_WEIGHTS}
    if is_stock(layer):
        return layer.get_config()
    if can_open(layer):
        return list(layer.operations) if hasattr(layer, "operations") else layer.layers
    if isinstance(layer, keras.layers.Lambda):
        return [layer.function, layer.arguments]
    # A user's layer need not have a config. Keras adds the attributes that every layer has.
    common = {*vars(keras.Layer(name="plain")), "input_spec", "history", "optimizer", "loss"}
    own = {k: v for k, v in vars(layer).items() if k not in common and not k.startswith("_")}
    if isinstance(layer, keras.Model):
        own = {key: value for key, value in own.items() if key not in vars(keras.Model(name="m"))}
    return [type(layer).call, own]


def _parts_of(function: types.FunctionType) -> Any:
    if function.__module__ and function.__module__.startswith(("keras.", "keras_deepconv.")):
        return f"{function.__module__}.{function.__name__}"
    code = function.__code__
    used_globals = [function.__globals__.get(name) for name in code.co_names]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [code, function.__defaults__, cells, used_globals]

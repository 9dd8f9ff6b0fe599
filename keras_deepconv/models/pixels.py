"""A Keras model as a graph that takes RGB pixels in 0-255, whatever the model itself takes."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.models.conventions import Convention, conversion_layers
from keras_deepconv.models.known_inputs import choose_convention
from keras_deepconv.models.untouched import (
    Untouched,
    input_shape_of,
    same_answers,
    whole_model_graph,
)
from keras_deepconv.passes.graph import INPUT, Graph, is_stock
from keras_deepconv.passes.probing import probe_crops, probe_inputs, run_on_array

Provenance = Mapping[str, Any] | None  # None for a model that no run of ours saved.


def on_pixels(
    model: keras.Model, name: str, stated: Convention | None, provenance: Provenance
) -> Graph:
    """For jobs that need the model's inner layers, and so refuse one that cannot be opened."""
    graph = dataclasses.replace(Graph.of(model), input_shape=square_shape(model, name))
    return _with_conversion(graph, _convention_of(model, graph, name, stated, provenance))


def open_classifier(
    model: keras.Model, name: str, stated: Convention | None, provenance: Provenance, is_ours: bool
) -> tuple[Graph, Untouched]:
    """The model's layers if they answer as the model does, and otherwise the model as one step."""
    shape = square_shape(model, name)
    opened = _try_to_open(model, shape, is_ours)
    visible = opened or Graph((), INPUT, shape)
    convention = _convention_of(model, visible, name, stated, provenance)
    untouched = Untouched(model, convention, channels=shape[2])
    if opened and is_ours:
        return _with_conversion(opened, convention), untouched

    crops = probe_crops(*shape[:2])
    expected = untouched.outputs(crops)
    if not np.isfinite(expected).all():
        raise UsageError(f"{name} returns NaN or infinity; check its weights and `preprocessing`.")
    if opened:
        graph = _with_conversion(opened, convention)
        if same_answers(run_on_array(graph, crops.astype(np.float32)), expected):
            if not all(is_stock(step.layer) for step in opened.steps):
                untouched.require_steady_answers(crops, name)
            return graph, untouched
    untouched.require_steady_answers(crops, name)
    log.info(f"The layers of {name} cannot be run one by one, so it runs as it is.")
    whole = whole_model_graph(model, shape, expected.shape[1:])
    return _with_conversion(whole, convention), untouched


def _try_to_open(model: keras.Model, shape: tuple, is_ours: bool) -> Graph | None:
    try:
        graph = dataclasses.replace(Graph.of(model), input_shape=shape)
        if not all(is_stock(step.layer) for step in graph.steps) and not is_ours:
            graph.shapes()
            run_on_array(graph, probe_inputs(graph)[:1])
    except Exception:  # A user's layer can fail in any way. The whole model may still run.
        return None
    return graph


def square_shape(model: keras.Model, name: str) -> tuple[int, int, int]:
    shape = input_shape_of(model, name)
    if len(shape) != 3 or shape[0] != shape[1] or shape[2] not in (1, 3):
        raise UsageError(
            f"{name} must take square RGB or grey images, channels last; it takes {shape}."
        )
    side = shape[0] or PAPER_SIDE
    return side, side, shape[2]


def _convention_of(
    model: keras.Model, graph: Graph, name: str, stated: Convention | None, provenance: Provenance
) -> Convention:
    convention = choose_convention(graph, name, stated, provenance)
    inputs = getattr(model, "inputs", None)
    takes_integers = bool(inputs) and not keras.backend.is_float_dtype(model.inputs[0].dtype)
    if takes_integers and isinstance(convention, str) and convention != "rgb":
        raise UsageError(
            f'{name} takes {model.inputs[0].dtype}, which cannot hold "{convention}" input. '
            'Pass `preprocessing="rgb"`.'
        )
    return convention


def _with_conversion(graph: Graph, convention: Convention) -> Graph:
    side, _, channels = graph.input_shape
    for layer in reversed(conversion_layers(convention, side, channels)):
        graph = graph.before(layer, (side, side, 3))
    return graph

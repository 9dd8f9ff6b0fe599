"""Tells a model's main output from its auxiliary ones, and finds the weights of their losses."""

from collections.abc import Mapping
from typing import Any

import keras

from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError
from keras_deepconv.networks.auxiliary import HEAD_WEIGHTS, AuxiliaryModel
from keras_deepconv.passes.graph import Graph, has_kernel
from keras_deepconv.training.objectives import MAIN_HEAD


def heads_of(model: keras.Model, name: str) -> tuple[dict[str, Graph], dict[str, float]]:
    """The graph of each output, "main" first, and the weight of each other one's loss."""
    graphs = _by_output_name(model, Graph.of_each_output(model, for_training=True))
    main = _main_name(graphs, name)
    weights = _loss_weights(model, list(graphs))
    others = [head for head in graphs if head != main]
    heads = {MAIN_HEAD: graphs[main]} | {head: graphs[head] for head in others}
    return heads, {head: weights[head] / weights[main] for head in others}


def _by_output_name(model: keras.Model, values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        return {str(key): value for key, value in values.items()}
    flat = keras.tree.flatten(values)
    names = getattr(model, "output_names", ())
    if len(set(names)) != len(flat):
        names = [f"output{number}" for number in range(len(flat))]
    return dict(zip(names, flat, strict=True))


def _main_name(graphs: Mapping[str, Graph], model_name: str) -> str:
    if not all(isinstance(graph, Graph) for graph in graphs.values()):
        raise UsageError(f"The outputs of {model_name} must be a flat list or dict.")
    if MAIN_HEAD in graphs:
        return MAIN_HEAD
    depths = {head: sum(has_kernel(s.layer) for s in g.steps) for head, g in graphs.items()}
    deepest = [head for head, depth in depths.items() if depth == max(depths.values())]
    if len(deepest) > 1:
        raise UsageError(
            f"{model_name} has {len(graphs)} outputs, and none is plainly the main one. Return "
            "them as a dict, with the key 'main' for the one that answers."
        )
    if len(graphs) > 1:
        log.info("The main output of %s is %r, its deepest.", model_name, deepest[0])
    return deepest[0]


def _loss_weights(model: keras.Model, heads: list[str]) -> dict[str, float]:
    """Those that `fit` would use. GoogLeNet's own heads have the paper's until it is compiled."""
    # Keras has no public name for the `loss_weights` of `compile`.
    given = getattr(getattr(model, "_compile_loss", None), "_user_loss_weights", None)
    if given is None:
        given = HEAD_WEIGHTS if isinstance(model, AuxiliaryModel) else {}
    by_name = _by_output_name(model, given) if isinstance(given, list | tuple) else given
    return {head: float(by_name.get(head, 1.0)) for head in heads}

"""Copies a checkpoint into layers by name, accounting for every tensor on both sides."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_deepconv.errors import WeightsError, warn
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.networks.family import Family, StoredLayers
from keras_deepconv.networks.registry import NETWORKS, Request, family_of, network_name
from keras_deepconv.records import Architecture
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from keras_deepconv.weights.tensors import as_tensor


def architecture_for(request: Request, checkpoint: Checkpoint) -> Architecture:
    """Settles the choices that `request` left to the weights."""
    family = family_of(request)
    has_batch_norm = f"{family.first_convolution}_bn" in checkpoint.layers
    variant = family.variant_of(checkpoint.layers)
    candidates = [NETWORKS[name] for name in request.candidates()]
    for candidate in candidates:
        if candidate.batch_norm == has_batch_norm and variant in (None, candidate.variant):
            return candidate
    return candidates[0]  # Assignment will name the first layer that differs.


def assign(
    checkpoint: Checkpoint,
    architecture: Architecture,
    layers: Sequence[keras.Layer],
    new_head: bool = False,
) -> None:
    """Loads `checkpoint` into `layers`, or raises before changing any of them.

    Args:
        new_head: Leave the last layer of each head as it was initialised.
    """
    family = family_of(architecture)
    stored = {name: arrays for name, arrays in checkpoint.layers.items() if arrays}
    stores_auxiliary = any(name in stored for name in family.auxiliary_layers)
    targets = [layer for layer in layers if layer.weights]
    if new_head:
        new_layers = (CLASSIFIER_NAME, *family.tap_names)
        targets = [layer for layer in targets if not layer.name.endswith(new_layers)]
    if not stores_auxiliary:
        targets = [layer for layer in targets if layer.name not in family.auxiliary_layers]

    problem = _missing_or_misshapen(targets, stored, family)
    problem = problem or _left_over(layers, checkpoint.layers, family)
    if problem:
        raise WeightsError(
            f"{checkpoint.origin} does not fit {network_name(architecture)}: {problem}."
        )
    for layer in targets:
        for variable, array in zip(layer.weights, stored[layer.name], strict=True):
            _store(variable, array)
    if any(layer.name in family.auxiliary_layers for layer in layers):
        if not stores_auxiliary:
            warn(f"{checkpoint.origin} has no auxiliary heads: aux1 and aux2 are untrained.")
        elif "googlenet-1378be20" in checkpoint.origin:
            warn("torchvision never trained these auxiliary heads: aux1 and aux2 are untrained.")


def _missing_or_misshapen(
    targets: Sequence[keras.Layer], stored: StoredLayers, family: Family
) -> str | None:
    for layer in targets:
        if layer.name in stored:
            if problem := _mismatch(layer, stored[layer.name], family):
                return problem
        elif layer.name in family.top_layers:
            return (
                f"it has no layer {layer.name!r}; for a file without the top, pass "
                "include_top=False"
            )
        else:
            return f"it has no layer {layer.name!r}"
    return None


def _left_over(layers: Sequence[keras.Layer], stored: StoredLayers, family: Family) -> str | None:
    """What the checkpoint has and the network lacks. Only the top may go unused."""
    with_weights = {layer.name for layer in layers if layer.weights}
    for name, arrays in stored.items():
        if arrays and name not in with_weights and name not in family.top_layers:
            return f"the network has no place for its layer {name!r}"
    for name in family.distinguishing_layers:
        if (name in stored) != any(layer.name == name for layer in layers):
            return f"only one of the two has the layer {name!r}"
    return None


def _mismatch(layer: keras.Layer, arrays: Sequence[np.ndarray], family: Family) -> str | None:
    needed = [tuple(variable.shape) for variable in layer.weights]
    found = [_shape_in_keras(array) for array in arrays]
    if needed == found:
        return None
    problem = f"layer {layer.name!r} needs shapes {needed} and the file has {found}"
    if layer.name.endswith(CLASSIFIER_NAME):
        if needed[0][:-1] != found[0][:-1]:
            return problem
        return f"{problem}; pass classes={found[0][-1]}, or new_head=True to train a new classifier"
    if isinstance(layer, keras.layers.Dense) and layer.name in family.top_layers:
        return f"{problem}; that layer fixes the input size, so drop `input_shape` or the top"
    return problem


def _shape_in_keras(array: np.ndarray) -> tuple[int, ...]:
    # A dense kernel that follows a flatten is read as (positions, channels, units).
    if array.ndim == 3:
        return array.shape[0] * array.shape[1], array.shape[2]
    return array.shape


def _store(variable: keras.Variable, array: np.ndarray) -> None:
    def tensor(*_: object, **__: object) -> object:
        return as_tensor(array, tuple(variable.shape), variable.dtype)

    if variable._value is None:  # Made in a StatelessScope, and so not yet filled.
        variable._initializer = tensor
    else:
        variable.assign(tensor())

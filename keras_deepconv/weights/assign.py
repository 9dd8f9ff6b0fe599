"""Copies a checkpoint into layers by name, accounting for every tensor on both sides."""

import re
from collections.abc import Sequence

import keras
import numpy as np

from keras_deepconv.errors import WeightsError, warn
from keras_deepconv.networks.blocks import CLASSIFIER_NAME
from keras_deepconv.networks.googlenet import STAGE_SCALERS
from keras_deepconv.networks.registry import NETWORKS, Request, network_name
from keras_deepconv.networks.vgg import LRN_NAME
from keras_deepconv.records import Architecture
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from keras_deepconv.weights.tensors import as_tensor

_AUXILIARY = re.compile(r"aux[12]_(conv|conv_bn|fc|predictions)")
_TOP = ("fc1", "fc2", CLASSIFIER_NAME, *STAGE_SCALERS.values())


def architecture_for(request: Request, checkpoint: Checkpoint) -> Architecture:
    """Settles the choices that `request` left to the weights."""
    layers = checkpoint.layers
    has_batch_norm = "block1_conv1_bn" in layers or "conv1_7x7_s2_bn" in layers
    wide = layers.get("inception_3a_5x5")
    is_torchvision = bool(wide) and wide is not None and wide[0].shape[:2] == (3, 3)
    candidates = [NETWORKS[name] for name in request.candidates()]
    for candidate in candidates:
        if (candidate.batch_norm, candidate.variant == "torchvision") == (
            has_batch_norm,
            is_torchvision,
        ):
            return candidate
    return candidates[0]  # Assignment will name the first layer that differs.


def reads_stages(checkpoint: Checkpoint) -> bool:
    return STAGE_SCALERS["5b"] in checkpoint.layers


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

    def refusal(problem: str) -> WeightsError:
        return WeightsError(
            f"{checkpoint.origin} does not fit {network_name(architecture)}: {problem}."
        )

    stored = {name: arrays for name, arrays in checkpoint.layers.items() if arrays}
    has_auxiliary = any(_AUXILIARY.fullmatch(name) for name in stored)
    wanted = {layer.name: layer for layer in layers if layer.weights}
    targets = {
        name: layer
        for name, layer in wanted.items()
        if not (new_head and name.endswith((CLASSIFIER_NAME, *STAGE_SCALERS.values())))
        and (has_auxiliary or not _AUXILIARY.fullmatch(name))
    }
    for name, layer in targets.items():
        if name not in stored:
            advice = "; for a file without the top, pass include_top=False" * (name in _TOP)
            raise refusal(f"it has no layer {name!r}{advice}")
        if problem := _mismatch(layer, stored[name]):
            raise refusal(problem)
    for name in stored:
        if name not in wanted and name not in _TOP and not _AUXILIARY.fullmatch(name):
            raise refusal(f"the network has no place for its layer {name!r}")
    # A and A-LRN have the same tensors, and would load each other's in silence.
    if (LRN_NAME in checkpoint.layers) != (architecture.variant == "A-LRN"):
        raise refusal(f"only one of the two has the layer {LRN_NAME!r}")

    for name, layer in targets.items():
        for variable, array in zip(layer.weights, stored[name], strict=True):
            _store(variable, array)
    if any(_AUXILIARY.fullmatch(name) for name in wanted):
        if not has_auxiliary:
            warn(f"{checkpoint.origin} has no auxiliary heads: aux1 and aux2 are untrained.")
        elif "googlenet-1378be20" in checkpoint.origin:
            warn("torchvision never trained these auxiliary heads: aux1 and aux2 are untrained.")


def _mismatch(layer: keras.Layer, arrays: Sequence[np.ndarray]) -> str | None:
    needed = [tuple(variable.shape) for variable in layer.weights]
    found = [(a.size // a.shape[-1], a.shape[-1]) if a.ndim == 3 else a.shape for a in arrays]
    if needed == found:
        return None
    problem = f"layer {layer.name!r} needs shapes {needed} and the file has {found}"
    if layer.name.endswith(CLASSIFIER_NAME) and needed[0][:-1] == found[0][:-1]:
        return f"{problem}; pass classes={found[0][-1]}, or new_head=True to train a new classifier"
    if layer.name.endswith(("fc1", "_fc")):
        return f"{problem}; that layer fixes the input size, so drop `input_shape` or the top"
    return problem


def _store(variable: keras.Variable, array: np.ndarray) -> None:
    def tensor(*_: object, **__: object) -> object:
        return as_tensor(array, tuple(variable.shape), variable.dtype)

    if variable._value is None:  # Made in a StatelessScope, and so not yet filled.
        variable._initializer = tensor
    else:
        variable.assign(tensor())

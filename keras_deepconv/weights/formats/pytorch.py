"""State dictionaries of torchvision and timm, as `.pth` or `.safetensors`."""

import pickle
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from keras_deepconv.errors import WeightsError
from keras_deepconv.records import SYMMETRIC_INPUT, TORCHVISION_INPUT
from keras_deepconv.weights.formats.checkpoint import Checkpoint, kernel_to_keras

_KERAS_ORDER = ("weight", "bias", "running_mean", "running_var")
_DENSE = {
    "classifier.0": "fc1",
    "classifier.3": "fc2",
    "classifier.6": "predictions",
    "pre_logits.fc1": "fc1",
    "pre_logits.fc2": "fc2",
    "head.fc": "predictions",
    "fc": "predictions",
    "aux1.fc1": "aux1_fc",
    "aux1.fc2": "aux1_predictions",
    "aux2.fc1": "aux2_fc",
    "aux2.fc2": "aux2_predictions",
}
_GOOGLENET_UNITS = {
    "conv1": "conv1_7x7_s2",
    "conv2": "conv2_3x3_reduce",
    "conv3": "conv2_3x3",
    "aux1.conv": "aux1_conv",
    "aux2.conv": "aux2_conv",
}
_BRANCHES = {
    "1": "1x1",
    "2.0": "3x3_reduce",
    "2.1": "3x3",
    "3.0": "5x5_reduce",
    "3.1": "5x5",
    "4.1": "pool_proj",
}


def read_safetensors(path: Path) -> Checkpoint:
    return _from_state(path, safetensors.numpy.load_file(path))


def require_torch(what: str) -> Any:
    """Imports PyTorch, or says that reading the file `what` needs it."""
    try:
        import torch
    except ImportError as error:
        raise WeightsError(f"Reading {what} needs PyTorch: pip install torch") from error
    return torch


def read_pth(path: Path) -> Checkpoint:
    torch = require_torch(str(path))
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} is damaged or holds Python objects, which could run code; "
            "save `model.state_dict()` instead."
        ) from error
    for key in ("state_dict", "model_state_dict", "model"):  # Training scripts save it under these.
        if isinstance(state.get(key), Mapping):
            state = state[key]
    return _from_state(path, {key: value.detach().float().numpy() for key, value in state.items()})


def _from_state(path: Path, state: Mapping[str, np.ndarray]) -> Checkpoint:
    modules: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in state.items():
        # DataParallel and torch.compile add these to the names.
        module, _, tensor = re.sub(r"\b(module|_orig_mod)\.", "", key).rpartition(".")
        if tensor in _KERAS_ORDER:
            modules[module][tensor] = array
        elif tensor != "num_batches_tracked":  # A counter, which inference never reads.
            modules[key]["weight"] = array

    names = _DENSE | _vgg_names(modules)
    layers = {}
    for module, tensors in modules.items():
        name = names.get(module) or _googlenet_name(module)
        first, *others = (tensors[tensor] for tensor in _KERAS_ORDER if tensor in tensors)
        layers[name] = [kernel_to_keras(name, first), *others]
    normalization = SYMMETRIC_INPUT if "conv1_7x7_s2" in layers else TORCHVISION_INPUT
    return Checkpoint(str(path), layers, normalization)


def _vgg_names(modules: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, str]:
    """Our names for VGG's `features.N` modules.

    ReLUs and pools have numbers but no weights. A gap of more than one number therefore holds a
    pool, which ends a block.
    """
    numbered = (name for name in modules if re.fullmatch(r"features\.\d+", name))
    indices = sorted(int(name.removeprefix("features.")) for name in numbered)
    names, block, position, previous = {}, 1, 0, 0
    for index in indices:
        if index - previous > 2:
            block, position = block + 1, 0
        module = f"features.{index}"
        if "running_mean" in modules[module]:
            names[module] = f"block{block}_conv{position}_bn"
        else:
            position += 1
            names[module] = f"block{block}_conv{position}"
        previous = index
    return names


def _googlenet_name(module: str) -> str:
    unit, _, part = module.rpartition(".")
    name = _GOOGLENET_UNITS.get(unit)
    branch = re.fullmatch(r"inception(\d[a-e])\.branch(.+)", unit)
    if branch and branch[2] in _BRANCHES:
        name = f"inception_{branch[1]}_{_BRANCHES[branch[2]]}"
    if name is None or part not in ("conv", "bn"):
        return module
    return f"{name}_bn" if part == "bn" else name

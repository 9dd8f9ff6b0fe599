"""What every importer returns, and the change of layout that Caffe and PyTorch share."""

import math
from dataclasses import dataclass

import numpy as np

from keras_deepconv.records import Normalization

# The dense layers that follow a flatten, and the channels of the map they see.
_FLATTENED_CHANNELS = {"fc1": 512, "aux1_fc": 128, "aux2_fc": 128}
_DENSE_LAYERS = {*_FLATTENED_CHANNELS, "fc2", "predictions", "aux1_predictions", "aux2_predictions"}


@dataclass(frozen=True)
class Checkpoint:
    """A file's arrays by layer, each list in the order of the Keras layer's `weights`.

    A layer whose name we do not know keeps the file's name for it, and fails on assignment.
    """

    origin: str
    layers: dict[str, list[np.ndarray]]
    normalization: Normalization


def kernel_to_keras(layer: str, kernel: np.ndarray) -> np.ndarray:
    """Reorders a kernel that is stored outputs first, and whose inputs flatten channels first.

    The result is a view, since VGG's first dense kernel takes 400 MB. For that reason such a
    kernel keeps three axes: positions, channels, units.
    """
    if layer not in _DENSE_LAYERS:
        return kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel
    units = len(kernel)
    channels = _FLATTENED_CHANNELS.get(layer)
    inputs = math.prod(kernel.shape[1:])
    if channels is None or inputs % channels:
        return kernel.reshape(units, inputs).T
    return kernel.reshape(units, channels, -1).T

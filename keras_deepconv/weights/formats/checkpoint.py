"""What the reader of every format returns, and how Caffe and PyTorch kernels are reordered."""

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

    A layer that we do not recognise keeps its name from the file, so that the error can name it
    when the weights are assigned.
    """

    origin: str
    layers: dict[str, list[np.ndarray]]
    normalization: Normalization


def kernel_to_keras(layer: str, kernel: np.ndarray) -> np.ndarray:
    """Reorders a kernel from Caffe's or PyTorch's layout to Keras's.

    Those libraries put the output axis first, and flatten a feature map channel by channel. The
    result is a view and not a copy, since VGG's first dense kernel takes 400 MB. A view cannot
    merge the reordered axes, so a kernel that follows a flatten has three axes: positions, channels
    and units.
    """
    if layer not in _DENSE_LAYERS:
        return kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel
    units = len(kernel)
    channels = _FLATTENED_CHANNELS.get(layer)
    inputs = math.prod(kernel.shape[1:])
    if channels is None or inputs % channels:
        return kernel.reshape(units, inputs).T
    return kernel.reshape(units, channels, -1).T

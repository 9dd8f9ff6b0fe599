"""The pooling layers of Caffe and PyTorch that Keras does not have."""

import math
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class CeilMaxPooling2D(keras.layers.Layer):
    """Caffe's 3x3 max pool with stride 2, whose last window may pass the bottom or right edge.

    Keras's "same" padding gives the same result only on even sides. On odd sides it shifts every
    window by one pixel.
    """

    def call(self, x: Any) -> Any:
        sides = x.shape[1:3]
        parities = {None if side is None else side % 2 for side in sides}
        if parities == {0}:
            return ops.max_pool(x, 3, 2, "same", data_format="channels_last")
        if parities != {1}:
            x = ops.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=float("-inf"))
        return ops.max_pool(x, 3, 2, "valid", data_format="channels_last")

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch, height, width, channels = input_shape
        sides = (None if side is None else side // 2 for side in (height, width))
        return batch, *sides, channels


@keras.saving.register_keras_serializable(package="keras_deepconv")
class GridAveragePooling2D(keras.layers.Layer):
    """PyTorch's adaptive average pool: `cells` by `cells` windows that together cover the map."""

    def __init__(self, cells: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells = cells

    def _windows(self, side: int) -> list[slice]:
        cells = self.cells
        return [slice(i * side // cells, math.ceil((i + 1) * side / cells)) for i in range(cells)]

    def call(self, x: Any) -> Any:
        x = ops.stack([ops.mean(x[:, rows], axis=1) for rows in self._windows(x.shape[1])], 1)
        return ops.stack([ops.mean(x[:, :, cols], axis=2) for cols in self._windows(x.shape[2])], 2)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.cells, self.cells, input_shape[3]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"cells": self.cells}

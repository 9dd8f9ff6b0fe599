"""The layers that turn a classifier into a localiser or a detector."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.layers.resampling import resampling_matrix

# These factors scale the outputs of `BoxRegression`. With standardised features as its input, it
# then trains stably at the learning rate that suits the pretrained layers.
_BOX_GAIN, _MASK_GAIN = 3.0, 60.0


@keras.saving.register_keras_serializable(package="keras_deepconv")
class RegionPooling(keras.layers.Layer):
    """Resizes each region of a feature map to `cells` by `cells`, with an antialiasing filter.

    It takes `[maps, regions]`, with regions of shape (photos, regions, 4) in pixels, and returns
    the regions of all photos as one batch. It needs only two matrix products, so XLA can compile
    it for any device.

    Args:
        cells: The height and width of each region's output.
        stride: The distance in photo pixels between neighbouring positions of the feature map.
        offset: The photo pixel at which the feature map's first position begins.
    """

    def __init__(self, cells: int, stride: int, offset: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**(kwargs | {"dtype": "float32"}))
        self.cells, self.stride, self.offset = cells, stride, offset

    def call(self, inputs: Any) -> Any:
        maps, regions = inputs
        count, height, width, channels = ops.shape(maps)
        places = ops.reshape((regions - self.offset) / self.stride, (-1, 4))
        down = ops.reshape(self._weights(places[:, 1], places[:, 3], height), (count, -1, height))
        rows = ops.matmul(down, ops.reshape(maps, (count, height, -1)))
        across = self._weights(places[:, 0], places[:, 2], width)[:, None]
        return ops.matmul(across, ops.reshape(rows, (-1, self.cells, width, channels)))

    def _weights(self, low: Any, high: Any, length: Any) -> Any:
        step = ops.maximum(high - low, 1e-3)[:, None] / self.cells
        centres = low[:, None] + (ops.arange(self.cells, dtype="float32") + 0.5) * step
        # Where a region reaches past the feature map, the map's edge values are repeated.
        centres = ops.clip(centres, 0.5, ops.cast(length, "float32") - 0.5)
        return resampling_matrix(length, centres, step)

    def compute_output_shape(self, input_shape: Any) -> tuple:
        return None, self.cells, self.cells, input_shape[0][-1]

    def get_config(self) -> dict[str, Any]:
        settings = {"cells": self.cells, "stride": self.stride, "offset": self.offset}
        return super().get_config() | settings


@keras.saving.register_keras_serializable(package="keras_deepconv")
class BoxRegression(keras.layers.Layer):
    """Predicts each class's box as (centre x, centre y, width, height), in fractions of the input.

    On a vector, it is the VGG paper's linear layer. On a feature map, it predicts a mask of how
    much each position belongs to the object. The mask's mean gives the centre of the box and its
    spread gives the size, and the same positions add a learnt correction. All positions share
    their weights, so about a hundred training photos are enough.

    Args:
        classes: The number of classes.
        per_class: Whether each class has weights of its own. They are added to shared weights, so
            that a class with few photos still gets a reasonable box.
        side: The side of the box that it predicts before any training.
    """

    def __init__(
        self, classes: int, per_class: bool = True, side: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**(kwargs | {"dtype": "float32"}))
        self.classes, self.per_class, self.side = classes, per_class, side

    def build(self, input_shape: tuple) -> None:
        sets = 1  # The weights that all classes share.
        if self.per_class and self.classes > 1:
            sets += self.classes
        # A feature map needs a fifth output, for the mask.
        outputs = (sets, 4 if len(input_shape) == 2 else 5)
        self.kernel = self.add_weight((input_shape[-1], math.prod(outputs)), "zeros", name="kernel")
        self.bias = self.add_weight((math.prod(outputs),), "zeros", name="bias")
        self._outputs = outputs

    def call(self, x: Any) -> Any:
        *places, channels = x.shape[1:]
        y = ops.matmul(ops.reshape(x, (-1, channels)), self.kernel) / math.sqrt(channels)
        y = ops.reshape(y + self.bias / _BOX_GAIN, (-1, math.prod(places), *self._outputs))
        if self._outputs[0] > 1:
            shared, per_class = y[:, :, :1], y[:, :, 1:]
            y = shared + per_class
        else:
            y = ops.repeat(y, self.classes, 2)
        if math.prod(places) == 1:
            start = np.array([0.5, 0.5, self.side, self.side], np.float32)
            return ops.add(_BOX_GAIN * y[:, 0, :, :4], start)
        # `grid` holds each position's x and y, and `cell` the width and height of one position.
        grid = ((np.indices(places).reshape(2, -1).T + 0.5) / places)[:, None, ::-1]
        grid, cell = (
            ops.convert_to_tensor(a.astype(np.float32)) for a in (grid, 1 / np.flip(places))
        )
        mask = ops.softmax(ops.log_sigmoid(_MASK_GAIN * y[..., 4:]), axis=1)
        centre = ops.sum(mask * grid, axis=1)
        variance = ops.sum(mask * ops.square(grid - centre[:, None]), axis=1)
        # A uniform distribution of width w has the variance w ** 2 / 12, so this is exact for a
        # rectangular mask.
        sides = self.side * ops.sqrt(12 * variance + ops.square(cell))
        return ops.concatenate([centre, sides], -1) + _BOX_GAIN * ops.sum(mask * y[..., :4], axis=1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.classes, 4

    def get_config(self) -> dict[str, Any]:
        settings = {"classes": self.classes, "per_class": self.per_class, "side": self.side}
        return super().get_config() | settings


@keras.saving.register_keras_serializable(package="keras_deepconv")
class ScoredBoxes(keras.layers.Layer):
    """Joins `[boxes, logits]` into shape (windows, classes, 5): a box, and then its score.

    Args:
        scoring: How logits become scores: "logits" leaves them, "softmax" and "sigmoid" apply that
            function, and "background" applies a softmax with one more class, whose logit is zero.
    """

    def __init__(self, scoring: str = "logits", **kwargs: Any) -> None:
        super().__init__(**(kwargs | {"dtype": "float32"}))
        self.scoring = scoring

    def call(self, inputs: Any) -> Any:
        boxes, scores = inputs
        if self.scoring == "background":
            scores = ops.softmax(with_background(scores))[:, 1:]
        elif self.scoring == "softmax":  # Keras's softmax warns if there is only one class.
            scores = ops.exp(scores - ops.logsumexp(scores, axis=-1, keepdims=True))
        elif self.scoring == "sigmoid":
            scores = ops.sigmoid(scores)
        return ops.concatenate([boxes, scores[..., None]], -1)

    def compute_output_shape(self, input_shape: Any) -> tuple:
        return (*input_shape[1], 5)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"scoring": self.scoring}


def with_background(logits: Any) -> Any:
    """Puts a column of zeros before `logits`, as the logit of the background."""
    return ops.pad(logits, [(0, 0), (1, 0)])

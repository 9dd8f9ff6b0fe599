"""Pillow's resampling filters as matrices, which XLA compiles and a TPU multiplies quickly."""

from typing import Any

from keras import ops

from keras_deepconv.images.augmentation import INTERPOLATIONS


def resampling_matrix(length: Any, centres: Any, step: Any, methods: Any = None) -> Any:
    """Weights of shape (images, outputs, length) that resample one axis.

    Args:
        length: The length of the axis before resampling.
        centres: The position of each output pixel on that axis, of shape (images, outputs).
        step: The distance between neighbouring output pixels, of shape (images, 1).
        methods: An index into INTERPOLATIONS for each image, or None for bilinear.
    """
    offset = ops.cast(ops.arange(length), "float32") + 0.5 - centres[..., None]
    # When shrinking, the filter is widened to prevent aliasing.
    widened = offset / ops.maximum(step[..., None], 1.0)
    distance = ops.abs(widened)
    weights = ops.relu(1 - distance)
    if methods is not None:
        # The two pieces of the bicubic filter, with Pillow's coefficient of -0.5.
        inner = (1.5 * distance - 2.5) * distance * distance + 1
        outer = -0.5 * (((distance - 5) * distance + 8) * distance - 4)
        others = {
            "area": _box(widened),
            "nearest": _box(offset),
            "bicubic": ops.where(distance < 1, inner, ops.where(distance < 2, outer, 0.0)),
        }
        for name, other in others.items():
            chosen = ops.equal(methods, INTERPOLATIONS.index(name))[:, None, None]
            weights = ops.where(chosen, other, weights)
    return weights / ops.sum(weights, axis=-1, keepdims=True)


def _box(offset: Any) -> Any:
    return ops.cast(ops.logical_and(offset > -0.5, offset <= 0.5), "float32")

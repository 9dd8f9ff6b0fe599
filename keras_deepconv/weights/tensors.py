"""A checkpoint's array as a variable's value, copied once. VGG's first dense kernel is 400 MB."""

import math
from typing import Any

import keras
import numpy as np

_LARGE = 2**22
_ALIGNMENT = 64  # Bytes, as TensorFlow needs.
_ROWS_IN_CACHE = 200


def as_tensor(array: np.ndarray, shape: tuple, dtype: str) -> Any:
    if array.size < _LARGE or array.ndim < 2 or keras.backend.backend() != "tensorflow":
        return keras.ops.cast(np.ascontiguousarray(array).reshape(shape), dtype)
    import tensorflow as tf

    # TensorFlow would copy it into small pages, whose faults take five times as long as this.
    capsule = _aligned_copy(array).reshape(shape).__dlpack__()
    return keras.ops.cast(tf.experimental.dlpack.from_dlpack(capsule), dtype)


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    room = np.empty(array.size + _ALIGNMENT, np.float32)
    start = -room.ctypes.data % _ALIGNMENT // room.itemsize
    copy = room[start : start + array.size].reshape(array.shape)
    if not array.T.flags.c_contiguous:
        copy[...] = array
        return copy
    step = max(_ROWS_IN_CACHE // math.prod(array.shape[:-2]), 1)
    for first in range(0, array.shape[-2], step):  # Transposing is fast only within the cache.
        rows = (..., slice(first, first + step), slice(None))
        copy[rows] = np.ascontiguousarray(array[rows].T).T
    return copy

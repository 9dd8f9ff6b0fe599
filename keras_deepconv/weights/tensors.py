"""Turns a checkpoint's array into a tensor with only one copy, since it can take 400 MB."""

import math
from typing import Any

import keras
import numpy as np

_LARGE = 2**22
_ALIGNMENT = 64  # Bytes, as TensorFlow needs.
_ROWS_IN_CACHE = 200


def as_tensor(array: np.ndarray, shape: tuple, dtype: str) -> Any:
    """`array`, which may be a transposed view, as a tensor of this `shape` and `dtype`."""
    if array.size < _LARGE or array.ndim < 2 or keras.backend.backend() != "tensorflow":
        return keras.ops.cast(np.ascontiguousarray(array).reshape(shape), dtype)
    import tensorflow as tf

    # TensorFlow would copy the array into small memory pages, and their page faults make that five
    # times slower than copying it with NumPy and sharing the memory through DLPack.
    capsule = _aligned_copy(array).reshape(shape).__dlpack__()
    return keras.ops.cast(tf.experimental.dlpack.from_dlpack(capsule), dtype)


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    """A contiguous float32 copy of `array`, at an address that TensorFlow can use directly."""
    room = np.empty(array.size + _ALIGNMENT, np.float32)
    start = -room.ctypes.data % _ALIGNMENT // room.itemsize
    copy = room[start : start + array.size].reshape(array.shape)
    if not array.T.flags.c_contiguous:
        copy[...] = array
        return copy
    step = max(_ROWS_IN_CACHE // math.prod(array.shape[:-2]), 1)
    # Transposing is fast only while the data fits in the CPU's cache, so take a few rows at a time.
    for first in range(0, array.shape[-2], step):
        rows = (..., slice(first, first + step), slice(None))
        copy[rows] = np.ascontiguousarray(array[rows].T).T
    return copy

"""Turns RGB pixels into what a model takes: as layers for a graph, and in NumPy to check those."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from keras_deepconv.errors import UsageError, first_line
from keras_deepconv.layers import PreprocessInput
from keras_deepconv.passes.probing import probe_crops
from keras_deepconv.records import CONVENTIONS

Convention = str | Callable[[Any], Any]  # A key of CONVENTIONS, or a user's function.

_GREY_WEIGHTS = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R 601, as in Pillow.


def convert(pixels: np.ndarray, convention: Convention, channels: int = 3) -> np.ndarray:
    """A batch of RGB pixels in 0-255 as the input of a model with this many channels."""
    if callable(convention):
        converted = _call_on_each(convention, pixels, channels)
    else:
        target = CONVENTIONS[convention]
        converted = pixels[..., ::-1] if target.order == "bgr" else pixels
        mean, std = np.array([target.mean, target.std], np.float32)
        converted = (converted - mean) / std
    if converted.shape[-1] != channels:
        converted = converted @ (_GREY_WEIGHTS[::-1] if convention == "caffe" else _GREY_WEIGHTS)
    return converted.astype(np.float32)


def conversion_layers(convention: Convention, side: int, channels: int) -> list[keras.Layer]:
    """The layers that do what `convert` does, in running order."""
    if convention == "caffe" and channels == 3:
        return [PreprocessInput()]
    if convention == "caffe":
        return [_mixing(_GREY_WEIGHTS), PreprocessInput()]
    if convention == "torch" and channels == 1:
        raise UsageError('`preprocessing="torch"` is for RGB models; for grey, pass a function.')
    if convention == "rgb" and channels == 3:
        return []
    # Nearly every function scales and shifts colours. Ordinary layers can then take its place,
    # and those can be saved, exported and run in OpenVINO.
    if affine := _as_affine(convention, side, channels):
        matrix, offset = affine
        if channels == 3 and np.array_equal(matrix, np.diag(matrix.diagonal())):
            return [layers.Rescaling(matrix.diagonal().tolist(), offset.tolist(), dtype="float32")]
        return [_mixing(matrix, offset)]
    assert callable(convention)
    return [UserFunction(convention, side, channels)]


def agree(first: Convention, second: Convention, side: int) -> bool:
    """Whether two conventions give a model the same input."""
    if isinstance(first, str) and isinstance(second, str):
        return first == second
    crops = probe_crops(side, side)
    return _are_close(convert(crops, first), convert(crops, second))


class UserFunction(keras.Layer):
    """A `preprocessing` function that does more than scale and shift colours."""

    def __init__(self, function: Callable[[Any], Any], side: int, channels: int) -> None:
        super().__init__(name="preprocessing_function", dtype="float32")
        self.function, self.channels = function, channels
        self._takes_tensors = self._works_on_tensors(probe_crops(side, side))

    def call(self, pixels: Any) -> Any:
        if self._takes_tensors:
            return tf.cast(self.function(pixels), tf.float32)
        converted = tf.numpy_function(self._on_array, [pixels], tf.float32)
        return tf.ensure_shape(converted, self.compute_output_shape(tuple(pixels.shape)))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], self.channels)

    def get_config(self) -> dict[str, Any]:
        raise UsageError(
            "This `preprocessing` function cannot be saved with a model. Make it a layer of your "
            'model, and pass `preprocessing="rgb"`.'
        )

    def _on_array(self, pixels: np.ndarray) -> np.ndarray:
        return convert(pixels, self.function, self.channels)

    def _works_on_tensors(self, crops: np.ndarray) -> bool:
        spec = tf.TensorSpec((None, *crops.shape[1:]))
        try:
            found = tf.function(self.function, [spec], autograph=False)(crops.astype(np.float32))
        except Exception:  # A function that is written for NumPy can fail in any way.
            return False
        return _are_close(np.asarray(found), self._on_array(crops))


def _call_on_each(function: Callable[[Any], Any], pixels: np.ndarray, channels: int) -> np.ndarray:
    """Photos go one at a time, so that a function that takes a mean cannot mix them."""
    try:
        # `astype` copies, which matters because Keras's own functions overwrite their argument.
        rows = [np.asarray(function(one[None].astype(np.float32)), np.float32) for one in pixels]
    except Exception as error:
        raise UsageError(
            f"`preprocessing` failed on a float32 batch of RGB pixels, of shape "
            f"{pixels[:1].shape}: {first_line(error)}."
        ) from error
    size = pixels[:1].shape[:3]
    if rows[0].shape not in ((*size, channels), (*size, 3)):
        raise UsageError(
            f"`preprocessing` must return shape {(*size, channels)} for pixels of shape "
            f"{(*size, 3)}; it returned {rows[0].shape}."
        )
    return np.concatenate(rows)


def _as_affine(
    convention: Convention, side: int, channels: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The matrix and offset for which `pixels @ matrix + offset` is the convention, if any."""
    colours = np.vstack([np.zeros(3), 255 * np.eye(3)]).astype(np.float32)
    flat = np.broadcast_to(colours[:, None, None], (4, side, side, 3))
    with np.errstate(all="ignore"):  # A flat image has no spread to divide by.
        black, *primaries = convert(flat, convention, channels)[:, 0, 0].astype(float)
        matrix = (np.array(primaries) - black) / 255
    # Noise shows what smooth colours hide, such as a blur.
    noise = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype=np.uint8)
    crops = np.concatenate([probe_crops(side, side), noise])
    if _are_close(crops @ matrix + black, convert(crops, convention, channels)):
        return matrix, black
    return None


def _are_close(found: np.ndarray, expected: np.ndarray) -> bool:
    if found.shape != expected.shape:
        return False
    return bool(np.abs(found - expected).max() <= 1e-5 * np.abs(expected).max())


def _mixing(matrix: np.ndarray, offset: np.ndarray | None = None) -> keras.Layer:
    layer = layers.Conv2D(matrix.shape[1], 1, use_bias=offset is not None, dtype="float32")
    layer.build((None, None, None, 3))
    layer.set_weights([matrix[None, None]] if offset is None else [matrix[None, None], offset])
    return layer

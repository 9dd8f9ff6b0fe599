"""Loops that keep only a few rows of a request in memory at a time."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def map_rows(function: Callable[[Any], Any], rows: Any, like: Any, at_once: int) -> Any:
    """`function` of each row, stacked. Each result has the shapes and types of `like`."""
    signature = tf.nest.map_structure(tf.TensorSpec.from_tensor, like)
    return tf.map_fn(function, rows, fn_output_signature=signature, parallel_iterations=at_once)


def in_pieces(function: Callable[[slice], Any], count: Any, piece_size: Any) -> Any:
    """Calls `function` on one slice of `count` rows after another, and joins the results.

    `function` returns a tensor, or a structure of tensors, with a row for each row of its slice.
    """
    count, piece_size = tf.cast(count, tf.int32), tf.cast(piece_size, tf.int32)

    def of_piece(start: tf.Tensor) -> Any:
        return function(slice(start, tf.minimum(start + piece_size, count)))

    # Tracing it first gives the types of its results, which the loop must know beforehand.
    traced = tf.function(of_piece, autograph=False).get_concrete_function(
        tf.TensorSpec([], tf.int32)
    )
    # An empty request still runs one empty piece, so that its results have their shapes.
    starts = tf.range(0, tf.maximum(count, 1), piece_size)
    arrays = [
        tf.TensorArray(
            result.dtype,
            tf.size(starts),
            infer_shape=False,
            element_shape=[None, *result.shape[1:]],
        )
        for result in tf.nest.flatten(traced.structured_outputs)
    ]

    def step(index: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
        pairs = zip(arrays, tf.nest.flatten(traced(starts[index])), strict=True)
        return index + 1, [array.write(index, result) for array, result in pairs]

    _, arrays = tf.while_loop(
        lambda index, _: index < tf.size(starts), step, (0, arrays), parallel_iterations=1
    )
    return tf.nest.pack_sequence_as(traced.structured_outputs, [a.concat() for a in arrays])


def switch(index: tf.Tensor, branches: list[Callable[[], Any]]) -> Any:
    """Runs only the branch at `index`."""
    return tf.switch_case(tf.cast(index, tf.int32), branches)

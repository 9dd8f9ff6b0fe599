"""What `images.resizing` and `protocols` do with Pillow, done in a graph."""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_deepconv.export.graph.loops import switch
from keras_deepconv.export.graph.photos import LARGE_PIXELS, GraphSize
from keras_deepconv.images.resizing import with_short_side
from keras_deepconv.protocols import Protocol, crop_windows


class _Axis(NamedTuple):
    """How one axis is resampled: output position = input position * scale + shift."""

    length: Any
    scale: Any = 1.0
    shift: Any = 0.0


def resized_size(size: GraphSize, short_side: Any) -> GraphSize:
    """`size` scaled to `short_side`. A bad file, whose size may be zero, does not make it fail."""
    return with_short_side((tf.maximum(size[0], 1), tf.maximum(size[1], 1)), short_side)


def resized_window(image: tf.Tensor, size: GraphSize, window: tuple) -> tf.Tensor:
    """One window (left, top, width, height) of `image` as it would be if resized to `size`."""
    left, top, width, height = window
    rows, down = _needed_part(tf.shape(image)[0], size[1], top, height)
    columns, across = _needed_part(tf.shape(image)[1], size[0], left, width)
    part = image[rows, columns]
    part_height, part_width = tf.shape(part)[0], tf.shape(part)[1]

    def like_pillow() -> tf.Tensor:
        narrow = _resample(part, _Axis(part_height), across)
        return _resample(narrow, down, _Axis(width))

    def across_first() -> tf.Tensor:
        return tf.transpose(_resample(tf.transpose(part, [1, 0, 2]), across, down), [1, 0, 2])

    # Pillow rounds between its two passes. Copying that takes a float copy of the whole part, so
    # a large part is resized in one op, whose result differs by one grey level at most. That op
    # keeps (new height, old width) floats, so a very wide part is transposed first.
    def area(first: Any, second: Any) -> tf.Tensor:
        return tf.cast(first, tf.float32) * tf.cast(second, tf.float32)

    is_small = area(part_height, part_width) + area(part_height, width) <= LARGE_PIXELS
    is_very_wide = area(height, part_width) > tf.maximum(area(part_height, width), LARGE_PIXELS)
    method = tf.where(is_small, 0, tf.where(is_very_wide, 1, 2))
    resized = switch(method, [like_pillow, across_first, lambda: _resample(part, down, across)])
    return tf.ensure_shape(resized, [None, None, 3])


def warp(image: tf.Tensor, window: tf.Tensor, output: GraphSize) -> tf.Tensor:
    """`window` (left, top, right, bottom), which lies within `image`, stretched to `output`."""
    window = tf.cast(window, tf.float64)
    zoom = tf.cast(tf.stack(output), tf.float64) / (window[2:] - window[:2])
    width, height = tf.unstack(tf.cast(tf.shape(image)[1::-1], tf.float64) * zoom)
    return resized_window(image, (width, height), (*tf.unstack(window[:2] * zoom), *output))


def with_margin(image: tf.Tensor, share: float, color: tuple) -> tuple[tf.Tensor, tf.Tensor]:
    """`image` inside a margin of `share` of its sides, and that margin's width and height."""
    margin = tf.math.ceil(tf.cast(tf.shape(image)[1::-1], tf.float32) * share) + 1
    across, down = tf.unstack(tf.cast(margin, tf.int32))
    # `tf.pad` cannot pad with a colour. The second XOR restores the image and colours the zeros.
    key = tf.constant(color, tf.uint8)
    padded = tf.pad(tf.bitwise.bitwise_xor(image, key), [(down, down), (across, across), (0, 0)])
    return tf.bitwise.bitwise_xor(padded, key), margin


def take_crops(image: tf.Tensor, size: GraphSize, protocol: Protocol, side: int) -> tf.Tensor:
    """The protocol's crops, of shape (crops, side, side, 3), followed by all their mirrors."""

    def crop(row: tf.Tensor) -> tf.Tensor:
        width, height, *window = tf.unstack(row)
        pixels = resized_window(image, (width, height), tuple(window))
        if protocol.crops == "squares":
            pixels = resized_window(pixels, (side, side), (0, 0, side, side))
        return tf.ensure_shape(pixels, [side, side, 3])

    rows = []
    for short_side in protocol.short_sides(side):
        resized = (side, side) if protocol.crops == "whole" else resized_size(size, short_side)
        for window in crop_windows(str(protocol.crops), resized, side):
            rows.append(tf.stack([tf.cast(n, tf.int64) for n in (*resized, *window)]))
    if len(rows) == 1:
        crops = crop(rows[0])[None]
    else:
        # Each crop copies its part of the photo, so only two are cut at a time.
        crops = tf.map_fn(
            crop, tf.stack(rows), fn_output_signature=tf.float32, parallel_iterations=2
        )
    return tf.concat([crops, tf.reverse(crops, [2])], 0) if protocol.mirror else crops


def take_whole(image: tf.Tensor, size: GraphSize, short_side: Any) -> tf.Tensor:
    """The uncropped photo, resized to `short_side`."""
    resized = resized_size(size, short_side)
    return resized_window(image, resized, (0, 0, *resized))


def _needed_part(length: Any, resized: Any, start: Any, count: Any) -> tuple[slice, _Axis]:
    """The pixels on one axis that a window needs, and how to resample those.

    Resizing the rest too would let a very long, thin photo take all of a server's memory.
    """
    length, resized, start, count = (
        tf.cast(n, tf.float64) for n in (length, resized, start, count)
    )
    step = length / resized
    first = tf.maximum(tf.floor((start - 1) * step) - 1, 0)
    last = tf.minimum(tf.math.ceil((start + count + 1) * step) + 1, length)
    needed = slice(tf.cast(first, tf.int32), tf.cast(last, tf.int32))
    return needed, _Axis(count, 1 / step, first / step - start)


def _resample(image: tf.Tensor, down: _Axis, across: _Axis) -> tf.Tensor:
    size, scale, shift = (
        tf.stack([tf.cast(y, dtype), tf.cast(x, dtype)])
        for y, x, dtype in zip(down, across, (tf.int32, tf.float32, tf.float32), strict=True)
    )
    resized = tf.raw_ops.ScaleAndTranslate(
        images=image[None], size=size, scale=scale, translation=shift, kernel_type="triangle"
    )
    # Pillow rounds a half upwards, and float32 can compute one as slightly less than a half.
    return tf.floor(resized[0] + 0.5002)

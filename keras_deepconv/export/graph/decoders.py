"""Decodes each format to the `uint8` RGB that `images.Photo` gives, before it is turned upright."""

from collections.abc import Callable

import tensorflow as tf

from keras_deepconv.export.graph import file_headers
from keras_deepconv.export.graph.file_headers import octets, piece
from keras_deepconv.export.graph.loops import in_pieces, switch
from keras_deepconv.images import bit_depth
from keras_deepconv.images.deep_files import PNG_BIT_DEPTH_POSITION

_PIXELS_AT_ONCE = 2**20
_PNG_FIRST_COLOR_TYPE_WITH_ALPHA = 4


def decode_jpeg(content: tf.Tensor, ratio: int) -> tf.Tensor:
    """The photo at 1 / `ratio` of its size."""
    return tf.io.decode_jpeg(
        content,
        3,
        ratio,
        # Without recovery, damaged scan data would fail the whole request.
        try_recover_truncated=True,
        acceptable_fraction=0,
        dct_method="INTEGER_ACCURATE",  # As in Pillow.
    )


def decode_png(content: tf.Tensor) -> tf.Tensor:
    depth, color_type = tf.unstack(octets(content, PNG_BIT_DEPTH_POSITION, 2))
    # TensorFlow makes up a wrong alpha channel if it is asked for one that the file lacks.
    has_alpha = (color_type >= _PNG_FIRST_COLOR_TYPE_WITH_ALPHA) | (
        file_headers.png_chunks(content).transparency > 0
    )
    return switch(
        tf.where(tf.equal(depth, 16), 2, 0) + tf.where(has_alpha, 1, 0),
        [
            lambda: tf.io.decode_png(content, 3),
            lambda: _in_bands(_over_white, tf.io.decode_png(content, 4)),
            lambda: _from_16_bits(tf.io.decode_png(content, 3, tf.uint16)),
            lambda: _from_16_bits(tf.io.decode_png(content, 4, tf.uint16)),
        ],
    )


def decode_gif(content: tf.Tensor) -> tf.Tensor:
    """The first frame. TensorFlow paints transparency black, so that colour is made white first."""
    layout = file_headers.gif_layout(content)
    first_frame = tf.strings.join([piece(content, 0, layout.end), b";"])
    flags, _, _, index = tf.unstack(octets(content, layout.control + 3, 4))

    def overwrite(text: tf.Tensor, start: tf.Tensor, new: bytes) -> tf.Tensor:
        rest = piece(text, start + len(new), layout.end + 1)
        return tf.strings.join([piece(text, 0, start), new, rest])

    is_transparent = (layout.control > 0) & tf.equal(flags % 2, 1) & (index < layout.colors)
    opaque = overwrite(first_frame, layout.control + 3, b"\0")
    whitened = overwrite(opaque, layout.palette + 3 * index, b"\xff\xff\xff")
    return tf.io.decode_gif(tf.where(is_transparent, whitened, first_frame))[0]


def _in_bands(function: Callable[[tf.Tensor], tf.Tensor], image: tf.Tensor) -> tf.Tensor:
    """Works on a few rows at a time, since floats take several times the memory of the image."""
    height, width = tf.shape(image)[0], tf.shape(image)[1]
    rows_at_once = tf.maximum(_PIXELS_AT_ONCE // width, 1)
    return in_pieces(lambda rows: function(image[rows]), height, rows_at_once)


def _over_white(rgba: tf.Tensor) -> tf.Tensor:
    opacity = tf.cast(rgba[..., 3:], tf.float32) / 255
    return tf.cast(255.5 - tf.cast(255 - rgba[..., :3], tf.float32) * opacity, tf.uint8)


def _from_16_bits(image: tf.Tensor) -> tf.Tensor:
    """Applies the rule of `images.bit_depth` to RGB or RGBA samples."""
    has_alpha = image.shape[-1] == 4
    down, across = tf.unstack(tf.maximum(tf.shape(image)[:2] // bit_depth.GRID_SIDE, 1))
    samples = tf.reshape(tf.cast(image[::down, ::across], tf.int32), [-1, image.shape[-1]])
    if has_alpha:
        samples = tf.boolean_mask(samples[:, :3], samples[:, 3] > 0)
    low, high = _used_range(tf.reshape(samples, [-1]))
    black, step = bit_depth.black_and_step(low, high, bit_depth.NOMINAL_INTEGER_RANGE, tf)

    def convert(band: tf.Tensor) -> tf.Tensor:
        levels = (tf.cast(band[..., :3], tf.float64) - black) / step
        colors = tf.cast(tf.clip_by_value(levels, 0, 255), tf.uint8)
        if not has_alpha:
            return colors
        alpha = tf.cast(tf.cast(band[..., 3:], tf.int32) // 256, tf.uint8)
        return _over_white(tf.concat([colors, alpha], -1))

    return _in_bands(convert, image)


def _used_range(samples: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    counts = tf.math.bincount(samples, minlength=bit_depth.NOMINAL_INTEGER_RANGE)
    running_total, last = tf.cumsum(counts), tf.size(samples) - 1

    def at_rank(rank: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.cast(running_total <= rank, tf.float64))

    outliers = tf.size(samples) // bit_depth.SAMPLES_PER_OUTLIER
    outliers = tf.where(tf.equal(at_rank(outliers), at_rank(last - outliers)), 0, outliers)
    return at_rank(outliers), at_rank(last - outliers)

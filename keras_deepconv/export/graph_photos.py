"""What `images.Photo` and `protocols` do with Pillow, done with ops that TF Serving has."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_deepconv.export import file_headers as headers
from keras_deepconv.export.file_headers import Header, octets, piece
from keras_deepconv.images.reading import MAX_PIXELS
from keras_deepconv.protocols import OVERSAMPLING, Protocol, crop_windows

# Only JPEG can be decoded at a reduced size, and a server shares its memory among requests.
MAX_OTHER_PIXELS = 50_000_000
_MAGIC = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"GIF87a", b"GIF89a", b"BM")
_READERS = (
    headers.jpeg_header,
    headers.png_header,
    headers.gif_header,
    headers.gif_header,
    headers.bmp_header,
)


def _switch(index: tf.Tensor, branches: list[Callable[[], Any]]) -> Any:
    return tf.switch_case(tf.cast(index, tf.int32), branches)


class GraphPhoto:
    """One encoded photo in a graph. Call `decode` only where `problem` is empty."""

    def __init__(self, content: tf.Tensor) -> None:
        self._content = content
        matches = [tf.equal(piece(content, 0, len(magic)), magic) for magic in _MAGIC]
        self._format = tf.argmax(tf.cast([*matches, True], tf.int32))
        readers = [functools.partial(reader, content) for reader in _READERS]
        self._header = header = Header(*_switch(self._format, [*readers, self._unknown]))

        limit = tf.where(tf.equal(self._format, 0), MAX_PIXELS, MAX_OTHER_PIXELS)
        pixels = tf.cast(header.width, tf.float64) * tf.cast(header.height, tf.float64)
        too_large = tf.strings.join(
            ["the photo is past the limit of ", tf.strings.as_string(limit // 10**6), " megapixels"]
        )
        problem = tf.where(
            tf.equal(header.problem, "") & (pixels < 1), headers.DAMAGED, header.problem
        )
        is_known = self._format < len(_MAGIC)
        self.problem = tf.where(
            is_known & (pixels > tf.cast(limit, tf.float64)), too_large, problem
        )
        is_turned = header.orientation > 4
        self.size = (
            tf.where(is_turned, header.height, header.width),
            tf.where(is_turned, header.width, header.height),
        )

    def _unknown(self) -> Header:
        problem = tf.where(
            tf.equal(self._content, b""),
            "the file is empty",
            "not a photo in a supported format (JPEG, PNG, GIF, BMP)",
        )
        zero = tf.constant(0, tf.int64)
        return Header(zero, zero, zero + 1, problem)

    def decode(self, short_side: Any) -> tf.Tensor:
        """Upright `uint8` RGB, reduced as `protocols.decode_for` would reduce it."""
        content = self._content
        room = tf.minimum(*self.size) // (OVERSAMPLING * short_side)
        halvings = tf.reduce_sum(tf.cast(room >= [2, 4, 8], tf.int32))
        jpegs = [functools.partial(_decode_jpeg, content, 2**n) for n in range(4)]
        gif = functools.partial(_decode_gif, content)
        image = _switch(
            self._format,
            [
                lambda: _switch(halvings, [*jpegs]),
                lambda: _decode_png(content),
                gif,
                gif,
                lambda: tf.io.decode_bmp(content, 3),
            ],
        )
        return _upright(tf.ensure_shape(image, [None, None, 3]), self._header.orientation)


def _decode_jpeg(content: tf.Tensor, ratio: int) -> tf.Tensor:
    # The accurate transform is Pillow's. Recovery keeps damaged scan data from failing the batch.
    return tf.io.decode_jpeg(
        content,
        3,
        ratio,
        try_recover_truncated=True,
        acceptable_fraction=0,
        dct_method="INTEGER_ACCURATE",
    )


def _decode_png(content: tf.Tensor) -> tf.Tensor:
    def over_white() -> tf.Tensor:
        image = tf.io.decode_png(content, 4)
        opacity = tf.cast(image[..., 3:], tf.float32) / 255
        return tf.cast(255.5 - tf.cast(255 - image[..., :3], tf.float32) * opacity, tf.uint8)

    # Asked for an alpha channel that the file lacks, TensorFlow makes up a wrong one.
    has_alpha = (octets(content, 25, 1)[0] >= 4) | (headers.png_chunks(content).transparency > 0)
    return tf.cond(has_alpha, over_white, lambda: tf.io.decode_png(content, 3))


def _decode_gif(content: tf.Tensor) -> tf.Tensor:
    """TensorFlow paints transparency black, so the transparent colour is rewritten as white."""
    layout = headers.gif_layout(content)
    first_frame = tf.strings.join([piece(content, 0, layout.end), b";"])
    flags, _, _, index = tf.unstack(octets(content, layout.control + 3, 4))

    def splice(text: tf.Tensor, start: tf.Tensor, new: bytes) -> tf.Tensor:
        rest = piece(text, start + len(new), layout.end + 1)
        return tf.strings.join([piece(text, 0, start), new, rest])

    is_transparent = (layout.control > 0) & tf.equal(flags % 2, 1) & (index < layout.colors)
    opaque = splice(first_frame, layout.control + 3, b"\0")
    whitened = splice(opaque, layout.palette + 3 * index, b"\xff\xff\xff")
    return tf.io.decode_gif(tf.where(is_transparent, whitened, first_frame))[0]


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turned(transpose: bool, axes: list[int]) -> tf.Tensor:
        result = tf.transpose(image, [1, 0, 2]) if transpose else image
        return tf.reverse(result, axes) if axes else result

    flips: list[list[int]] = [[], [1], [0, 1], [0]]
    turns = [functools.partial(turned, t, axes) for t in (False, True) for axes in flips]
    return _switch(orientation - 1, [*turns])


def resized_size(size: tuple[Any, Any], short_side: int) -> tuple[Any, Any]:
    shortest = tf.maximum(tf.minimum(*size), 1)
    return size[0] * short_side // shortest, size[1] * short_side // shortest


def resized_window(image: tf.Tensor, size: tuple[Any, Any], window: tuple) -> tf.Tensor:
    """As `images.resized_window`. Like Pillow, it resizes across, rounds, and resizes down."""
    left, top, width, height = window
    rows, down = _reach(tf.shape(image)[0], size[1], top, height)
    columns, across = _reach(tf.shape(image)[1], size[0], left, width)
    part = image[rows, columns][None]
    part = _resample(part, (tf.shape(part)[1], 1.0, 0.0), across)
    part = _resample(part, down, (tf.shape(part)[2], 1.0, 0.0))
    return tf.ensure_shape(part[0], [None, None, 3])


def warp(image: tf.Tensor, window: tf.Tensor, output: tuple[Any, Any]) -> tf.Tensor:
    """As `regions.warp`, for a window that lies within `image` and is in its pixels."""
    window = tf.cast(window, tf.float64)
    zoom = tf.cast(tf.stack(output), tf.float64) / (window[2:] - window[:2])
    width, height = tf.unstack(tf.cast(tf.shape(image)[1::-1], tf.float64) * zoom)
    return resized_window(image, (width, height), (*tf.unstack(window[:2] * zoom), *output))


def with_margin(image: tf.Tensor, share: float, color: tuple) -> tuple[tf.Tensor, tf.Tensor]:
    """`image` inside a margin of `share` of its sides, and that margin's width and height."""
    margin = tf.math.ceil(tf.cast(tf.shape(image)[1::-1], tf.float32) * share) + 1
    across, down = tf.unstack(tf.cast(margin, tf.int32))
    # Padding is with zeros, which the second exclusive or turns into the colour.
    key = tf.constant(color, tf.uint8)
    padded = tf.pad(tf.bitwise.bitwise_xor(image, key), [(down, down), (across, across), (0, 0)])
    return tf.bitwise.bitwise_xor(padded, key), margin


def map_rows(function: Callable[[tf.Tensor], Any], rows: tf.Tensor, like: Any, at_once: int) -> Any:
    """`function` of each row, whose results have the shapes and types of `like`."""
    signature = tf.nest.map_structure(tf.TensorSpec.from_tensor, like)
    return tf.map_fn(function, rows, fn_output_signature=signature, parallel_iterations=at_once)


def _reach(length: Any, resized: Any, start: Any, count: Any) -> tuple[slice, tuple]:
    """The pixels on one axis that a window needs, and its size, scale and shift among those.

    Working on the rest too would let a sliver of a photo take all of a server's memory.
    """
    length, resized, start, count = (
        tf.cast(n, tf.float64) for n in (length, resized, start, count)
    )
    step = length / resized
    first = tf.maximum(tf.floor((start - 1) * step) - 1, 0)
    last = tf.minimum(tf.math.ceil((start + count + 1) * step) + 1, length)
    needed = slice(tf.cast(first, tf.int32), tf.cast(last, tf.int32))
    return needed, (count, 1 / step, first / step - start)


def _resample(images: tf.Tensor, down: tuple, across: tuple) -> tf.Tensor:
    size, scale, shift = (
        tf.stack([tf.cast(y, dtype), tf.cast(x, dtype)])
        for y, x, dtype in zip(down, across, (tf.int32, tf.float32, tf.float32), strict=True)
    )
    resized = tf.raw_ops.ScaleAndTranslate(
        images=images, size=size, scale=scale, translation=shift, kernel_type="triangle"
    )
    return tf.floor(resized + 0.5)


def take_crops(image: tf.Tensor, size: tuple[Any, Any], protocol: Protocol, side: int) -> tf.Tensor:
    """As `protocols.take_crops`, in another order: shape (crops, side, side, 3)."""

    def crop(row: tf.Tensor) -> tf.Tensor:
        width, height, *window = tf.unstack(row)
        pixels = resized_window(image, (width, height), tuple(window))
        if protocol.crops == "squares":
            pixels = resized_window(pixels, (side, side), (0, 0, side, side))
        return tf.ensure_shape(pixels, [side, side, 3])

    rows = []
    for short_side in protocol.short_sides(side):
        resized = resized_size(size, short_side)
        for window in crop_windows(str(protocol.crops), resized, side):
            rows.append(tf.stack([tf.cast(n, tf.int64) for n in (*resized, *window)]))
    if len(rows) == 1:
        crops = crop(rows[0])[None]
    else:
        crops = tf.map_fn(crop, tf.stack(rows), fn_output_signature=tf.float32)
    return tf.concat([crops, tf.reverse(crops, [2])], 0) if protocol.mirror else crops

"""What `images.Photo` does with Pillow, done in a graph, within a bound on memory."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from keras_deepconv.export.graph import decoders, file_headers
from keras_deepconv.export.graph.file_headers import Header, piece
from keras_deepconv.export.graph.loops import in_pieces, map_rows, switch
from keras_deepconv.images.reading import MAX_PIXELS
from keras_deepconv.protocols import OVERSAMPLING

# Only a JPEG with one scan can be decoded at a reduced size. The decoder keeps up to 8 bytes for
# each pixel of a progressive JPEG, and a 16-bit PNG with alpha takes as much.
MAX_PROGRESSIVE_PIXELS = 64_000_000
MAX_OTHER_PIXELS = 50_000_000
MAX_SIDE = 1_000_000  # libpng refuses more.
# Photos that hold more pixels than this in memory are decoded one at a time.
LARGE_PIXELS = 4_000_000
SMALL_PHOTOS_AT_ONCE = 4

_JPEG = 0
_MAGIC = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"GIF87a", b"GIF89a", b"BM")
_HEADER_READERS = (
    file_headers.jpeg_header,
    file_headers.png_header,
    file_headers.gif_header,
    file_headers.gif_header,
    file_headers.bmp_header,
)

GraphSize = tuple[Any, Any]  # Width and height, as int64 tensors.


class GraphPhoto(NamedTuple):
    """One encoded photo whose header has been read. Call `decode` only where `problem` is empty."""

    content: Any
    format: Any
    width: Any
    height: Any
    orientation: Any
    is_reducible: Any
    problem: Any

    @classmethod
    def of(cls, content: tf.Tensor) -> "GraphPhoto":
        matches = [tf.equal(piece(content, 0, len(magic)), magic) for magic in _MAGIC]
        index = tf.argmax(tf.cast([*matches, True], tf.int32))
        readers = [functools.partial(reader, content) for reader in (*_HEADER_READERS, _unknown)]
        header = Header(*switch(index, [*readers]))
        is_turned = header.orientation > 4
        return cls(
            content,
            index,
            tf.where(is_turned, header.height, header.width),
            tf.where(is_turned, header.width, header.height),
            header.orientation,
            header.is_reducible,
            _problem_of(header, tf.equal(index, _JPEG)),
        )

    @property
    def size(self) -> GraphSize:
        """The width and height of the upright photo."""
        return self.width, self.height

    def decode(self, short_side: Any) -> tf.Tensor:
        """Upright `uint8` RGB, reduced as `protocols.decode_for` would reduce it."""
        content = self.content
        jpegs = [functools.partial(decoders.decode_jpeg, content, 2**n) for n in range(4)]
        gif = functools.partial(decoders.decode_gif, content)
        image = switch(
            self.format,
            [
                lambda: switch(self._halvings(short_side), [*jpegs]),
                lambda: decoders.decode_png(content),
                gif,
                gif,
                lambda: tf.io.decode_bmp(content, 3),
            ],
        )
        return _upright(tf.ensure_shape(image, [None, None, 3]), self.orientation)

    def pixels_in_memory(self, short_side: int) -> tf.Tensor:
        """How many pixels `decode` holds while it works."""
        reduction = tf.where(self.is_reducible, 4 ** self._halvings(short_side), 1)
        return self.width * self.height // reduction

    def _halvings(self, short_side: Any) -> tf.Tensor:
        room = tf.minimum(*self.size) // (OVERSAMPLING * short_side)
        halvings = tf.reduce_sum(tf.cast(room >= [2, 4, 8], tf.int64))
        # A huge panorama, or a very large scale, would otherwise be decoded whole.
        is_huge = self.width * self.height > MAX_PROGRESSIVE_PIXELS
        return tf.maximum(halvings, tf.cast(is_huge, tf.int64))


def map_photos(
    function: Callable[[tf.Tensor, GraphSize], Any],
    image_bytes: tf.Tensor,
    short_side: int,
    blank: Any,
    problem_with_size: Callable[[GraphSize], tf.Tensor] | None = None,
    at_once: int = SMALL_PHOTOS_AT_ONCE,
) -> tuple[Any, tf.Tensor]:
    """`function` of each decoded photo and its full size, and each photo's error text.

    Args:
        short_side: The resolution that `function` needs.
        blank: The result for a photo with an error.
        problem_with_size: Gives a further error text for a size, or an empty one.
        at_once: How many photos are worked on together, unless one of the photos is large.
    """

    def read_header(content: tf.Tensor) -> tuple[GraphPhoto, tf.Tensor]:
        photo = GraphPhoto.of(content)
        is_good = tf.equal(photo.problem, "")
        if problem_with_size is not None:
            problem = tf.where(is_good, problem_with_size(photo.size), photo.problem)
            photo = photo._replace(problem=problem)
        is_large = is_good & (photo.pixels_in_memory(short_side) > LARGE_PIXELS)
        return photo._replace(content=tf.constant("")), is_large  # Spares copying the file.

    def of_photo(photo: GraphPhoto) -> Any:
        is_good = tf.equal(photo.problem, "")
        return tf.cond(
            is_good, lambda: function(photo.decode(short_side), photo.size), lambda: blank
        )

    def of_group(rows: slice) -> Any:
        return map_rows(of_photo, GraphPhoto(*(field[rows] for field in photos)), blank, at_once)

    text, number, flag = tf.constant(""), tf.constant(0, tf.int64), tf.constant(False)
    like = GraphPhoto(text, number, number, number, number, flag, text), flag
    headers, is_large = map_rows(read_header, image_bytes, like, SMALL_PHOTOS_AT_ONCE)
    photos = headers._replace(content=image_bytes)
    count = tf.size(image_bytes)
    group_size = tf.where(tf.reduce_any(is_large), 1, tf.maximum(count, 1))
    return in_pieces(of_group, count, group_size), photos.problem


def _unknown(content: tf.Tensor) -> Header:
    problem = tf.where(
        tf.equal(content, b""),
        "the file is empty",
        "not a photo in a supported format (JPEG, PNG, GIF, BMP)",
    )
    zero = tf.constant(0, tf.int64)
    return Header(zero, zero, zero + 1, problem)


def _problem_of(header: Header, is_jpeg: tf.Tensor) -> tf.Tensor:
    """The first reason not to decode the file, or an empty text."""
    pixels = tf.cast(header.width, tf.float64) * tf.cast(header.height, tf.float64)
    limits = [
        (header.is_reducible, MAX_PIXELS, ""),
        (is_jpeg & ~header.is_reducible, MAX_PROGRESSIVE_PIXELS, " for a progressive JPEG"),
        (~is_jpeg, MAX_OTHER_PIXELS, ""),
    ]
    reasons = [(tf.not_equal(header.problem, ""), header.problem)]
    reasons.append((pixels < 1, file_headers.DAMAGED))
    for applies, limit, kind in limits:
        text = f"the photo is past the limit of {limit // 10**6} megapixels{kind}"
        reasons.append((applies & (pixels > limit), text))
    is_too_long = tf.maximum(header.width, header.height) > MAX_SIDE
    reasons.append((is_too_long, f"a side of the photo is past the limit of {MAX_SIDE:,} pixels"))
    problem = tf.constant("")
    for applies, text in reversed(reasons):
        problem = tf.where(applies, text, problem)
    return problem


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turned(transpose: bool, axes: list[int]) -> tf.Tensor:
        result = tf.transpose(image, [1, 0, 2]) if transpose else image
        return tf.reverse(result, axes) if axes else result

    # EXIF orientations 1 to 4 are these flips, and 5 to 8 are the same flips after a transpose.
    flips: list[list[int]] = [[], [1], [0, 1], [0]]
    turns = [functools.partial(turned, t, axes) for t in (False, True) for axes in flips]
    return switch(orientation - 1, [*turns])

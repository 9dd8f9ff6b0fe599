"""Reads a photo's size, orientation and completeness inside a graph, with core ops only.

TensorFlow's decoders fail the whole request on a bad file, and a graph cannot catch an error. So
everything that would make them fail has to be found beforehand, by code that itself cannot fail.
"""

from typing import Any, NamedTuple

import tensorflow as tf

_MOST_SEGMENTS = 4096
_MOST_EXIF_TAGS = 256
_ORIENTATION_TAG = 0x0112
_EXIF_LONG = 4
_JPEG_MAX_SIDE = 65_500
_JPEG_PROGRESSIVE, _JPEG_SCAN, _JPEG_EXIF = 0xC2, 0xDA, 0xE1
# libpng unpacks every compressed text chunk, to at most 1,032 times its size or 8 MB.
_MOST_COMPRESSION, _MOST_TEXT_IN_CHUNK, _MOST_TEXT = 1032, 8_000_000, 128_000_000


class Header(NamedTuple):
    """What a file says about itself.

    Attributes:
        problem: Why the file cannot be decoded, or an empty text.
        is_reducible: Whether decoding it at a smaller size also takes less memory.
    """

    width: Any
    height: Any
    orientation: Any
    problem: Any
    is_reducible: Any = False


DAMAGED = "the file is cut off or damaged"


def piece(content: tf.Tensor, start: Any, length: Any) -> tf.Tensor:
    """A substring, shortened or empty where the file ends first."""
    size = tf.strings.length(content)
    start, length = (tf.clip_by_value(tf.cast(n, tf.int32), 0, size) for n in (start, length))
    return tf.strings.substr(content, start, length)


def octets(content: tf.Tensor, start: Any, count: int) -> tf.Tensor:
    """`count` bytes as numbers, with zeros past the end."""
    raw = tf.io.decode_raw(piece(content, start, count), tf.uint8, fixed_length=count)
    return tf.cast(tf.reshape(raw, [count]), tf.int64)


def number(digits: tf.Tensor, little_endian: Any = False) -> tf.Tensor:
    """The unsigned number in the last axis of `digits`."""
    places = [256**i for i in range(digits.shape[-1])]
    weights = tf.where(little_endian, tf.constant(places, tf.int64), places[::-1])
    return tf.reduce_sum(digits * weights, -1)


def _size(content: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(content), tf.int64)


def _damaged_unless(is_whole: tf.Tensor) -> tf.Tensor:
    return tf.where(is_whole, "", DAMAGED)


def _among(value: tf.Tensor, choices: list[Any]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(value, choices))


def _int(value: int) -> tf.Tensor:
    return tf.constant(value, tf.int64)


def exif_orientation(tiff: tf.Tensor) -> tf.Tensor:
    """The orientation tag of the main picture (not its thumbnail's), or 1."""
    little_endian = tf.equal(piece(tiff, 0, 2), b"II")
    directory = number(octets(tiff, 4, 4), little_endian)
    count = number(octets(tiff, directory, 2), little_endian)
    entries = tf.reshape(octets(tiff, directory + 2, 12 * _MOST_EXIF_TAGS), [-1, 12])
    tags, kinds = (number(entries[:, i : i + 2], little_endian) for i in (0, 2))
    as_short, as_long = (number(entries[:, 8 : 8 + n], little_endian) for n in (2, 4))
    is_it = tf.equal(tags, _ORIENTATION_TAG) & (tf.range(_MOST_EXIF_TAGS, dtype=tf.int64) < count)
    value = tf.reduce_max(
        tf.where(is_it, tf.where(tf.equal(kinds, _EXIF_LONG), as_long, as_short), 0)
    )
    return tf.where((value >= 1) & (value <= 8), value, 1)


def jpeg_header(content: tf.Tensor) -> Header:
    """Walks the segments up to the first scan, noting where the frame and the EXIF data are."""

    def hop(position: Any, frame: Any, exif: Any, _: Any) -> tuple:
        start = octets(content, position, 4)
        marker, length = start[1], number(start[2:])
        is_frame = (marker >= 0xC0) & (marker <= 0xCF) & ~_among(marker, [0xC4, 0xC8, 0xCC])
        is_exif = tf.equal(marker, _JPEG_EXIF) & tf.equal(
            piece(content, position + 4, 6), b"Exif\0\0"
        )
        # Decoders skip stray bytes between segments, and so do we.
        is_segment = tf.equal(start[0], 0xFF) & ~_among(marker, [0x00, 0xFF])
        return (
            position + tf.where(is_segment, 2 + length, 1),
            tf.where(is_segment & is_frame & tf.equal(frame, 0), position, frame),
            tf.where(is_segment & is_exif & tf.equal(exif, 0), position, exif),
            tf.where(is_segment & tf.equal(marker, _JPEG_SCAN), position, 0),
        )

    scan_data, frame, exif, scan = tf.while_loop(
        lambda position, _, __, scan: tf.equal(scan, 0) & (position < _size(content)),
        hop,
        (_int(2), _int(0), _int(0), _int(0)),
        maximum_iterations=_MOST_SEGMENTS,
    )
    fields = octets(content, frame, 10)
    kind, bits, components = fields[1], fields[4], fields[9]
    height, width = number(fields[5:7]), number(fields[7:9])
    # A thumbnail has an end marker too, so look only after the main picture's scan begins.
    rest = piece(content, scan_data, _size(content))
    has_end = tf.size(tf.strings.split([rest], b"\xff\xd9", 1).values) > 1
    is_whole = (scan > 0) & (frame > 0) & has_end & (tf.maximum(width, height) <= _JPEG_MAX_SIDE)
    is_usual = (kind <= _JPEG_PROGRESSIVE) & tf.equal(bits, 8) & _among(components, [1, 3, 4])
    problem = tf.where(
        is_whole & ~is_usual, "this kind of JPEG is not supported", _damaged_unless(is_whole)
    )
    exif_length = tf.where(exif > 0, number(octets(content, exif + 2, 2)) - 8, 0)
    orientation = exif_orientation(piece(content, exif + 10, exif_length))
    # With several scans, the decoder holds the coefficients of the whole photo at any ratio.
    has_one_scan = (kind < _JPEG_PROGRESSIVE) & (octets(content, scan + 4, 1)[0] >= components)
    return Header(width, height, orientation, problem, has_one_scan)


class PngChunks(NamedTuple):
    """Where a chunk of each kind begins, or 0 if there is none.

    Attributes:
        text_bytes: The most memory that the compressed text chunks can take when unpacked.
    """

    exif: Any
    transparency: Any
    data: Any
    end: Any
    text_bytes: Any


def png_chunks(content: tf.Tensor) -> PngChunks:
    def hop(position: Any, found: Any, text_bytes: Any) -> tuple:
        length, kind = number(octets(content, position, 4)), piece(content, position + 4, 4)
        following = position + 12 + length
        is_kind = tf.equal(kind, [b"eXIf", b"tRNS", b"IDAT", b"IEND"])
        unpacked = tf.minimum(length * _MOST_COMPRESSION, _MOST_TEXT_IN_CHUNK)
        return (
            following,
            tf.where(is_kind & (following <= _size(content)), position, found),
            text_bytes + tf.where(_among(kind, [b"zTXt", b"iTXt"]), unpacked, 0),
        )

    _, found, text_bytes = tf.while_loop(
        lambda position, found, _: tf.equal(found[-1], 0) & (position < _size(content)),
        hop,
        (_int(8), tf.zeros(4, tf.int64), _int(0)),
        maximum_iterations=16 * _MOST_SEGMENTS,
    )
    exif, transparency, data, end = tf.unstack(found)
    return PngChunks(exif, transparency, data, end, text_bytes)


def png_header(content: tf.Tensor) -> Header:
    chunks, fields = png_chunks(content), octets(content, 16, 8)
    is_whole = (chunks.data > 0) & (chunks.end > 0) & tf.equal(piece(content, 12, 4), b"IHDR")
    problem = tf.where(
        chunks.text_bytes > _MOST_TEXT,
        "the file holds too much compressed text",
        _damaged_unless(is_whole),
    )
    exif_length = tf.where(chunks.exif > 0, number(octets(content, chunks.exif, 4)), 0)
    orientation = exif_orientation(piece(content, chunks.exif + 8, exif_length))
    return Header(number(fields[:4]), number(fields[4:]), orientation, problem)


def bmp_header(content: tf.Tensor) -> Header:
    fields = octets(content, 10, 24)
    start, header_size, width, height = (number(fields[i : i + 4], True) for i in (0, 4, 8, 12))
    bits, compression = number(fields[18:20], True), number(fields[20:], True)
    height = tf.minimum(height, 2**32 - height)  # It is negative if rows are stored top down.
    is_usual = tf.equal(bits, 24) & tf.equal(compression, 0) & (header_size >= 40)
    row_bytes = (3 * width + 3) // 4 * 4  # Rows are padded to a multiple of four bytes.
    spare_bytes = _size(content) - start - row_bytes * height
    is_whole = (spare_bytes >= 0) & (spare_bytes <= 2)  # TensorFlow allows two bytes of padding.
    problem = tf.where(
        is_usual, _damaged_unless(is_whole), "only 24-bit uncompressed BMP is supported"
    )
    return Header(width, height, _int(1), problem)


class GifLayout(NamedTuple):
    """Where the first frame's parts lie. `control` is 0 if it has no control block."""

    control: Any
    frame: Any
    palette: Any
    colors: Any
    end: Any
    is_whole: Any


def gif_layout(content: tf.Tensor) -> GifLayout:
    def colors_of(flags: tf.Tensor) -> tf.Tensor:
        return tf.where(flags >= 128, 2 ** (flags % 8 + 1), 0)

    def after_blocks(position: tf.Tensor) -> tf.Tensor:
        """Skips a chain of blocks. Each starts with its length, and the last is empty."""
        (last,) = tf.while_loop(
            lambda at: octets(content, at, 1)[0] > 0,
            lambda at: (at + 1 + octets(content, at, 1)[0],),
            (position,),
        )
        return last + 1

    global_colors = colors_of(octets(content, 10, 1)[0])
    frame, control = tf.while_loop(
        lambda at, _: tf.equal(piece(content, at, 1), b"!"),
        lambda at, control: (
            after_blocks(at + 2),
            tf.where(tf.equal(octets(content, at + 1, 1)[0], 0xF9), at, control),
        ),
        (13 + 3 * global_colors, _int(0)),
        maximum_iterations=_MOST_SEGMENTS,
    )
    local_colors = colors_of(octets(content, frame + 9, 1)[0])
    end = after_blocks(frame + 11 + 3 * local_colors)
    is_whole = tf.equal(piece(content, frame, 1), b",") & (end <= _size(content))
    return GifLayout(
        control,
        frame,
        tf.where(local_colors > 0, frame + 10, 13),
        tf.where(local_colors > 0, local_colors, global_colors),
        end,
        is_whole & (local_colors + global_colors > 0),
    )


def gif_header(content: tf.Tensor) -> Header:
    layout = gif_layout(content)
    width, height = tf.unstack(number(tf.reshape(octets(content, 6, 4), [2, 2]), True))
    frame = number(tf.reshape(octets(content, layout.frame + 1, 8), [4, 2]), True)
    # TensorFlow takes the size from the frame, so the limits hold only if it is the file's size.
    fills_picture = tf.reduce_all(tf.equal(frame, tf.stack([_int(0), _int(0), width, height])))
    problem = tf.where(
        layout.is_whole & ~fills_picture,
        "only a GIF whose first frame fills the picture is supported",
        _damaged_unless(layout.is_whole),
    )
    return Header(width, height, _int(1), problem)

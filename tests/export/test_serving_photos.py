"""The serving graph must see the photo that `predict` sees, and survive any other bytes."""

import struct

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from keras_deepconv import protocols
from keras_deepconv.export.graph import resizing
from keras_deepconv.export.graph.photos import GraphPhoto
from keras_deepconv.images.listing import expand_folders
from keras_deepconv.images.reading import Photo, read_photo
from tests.images.test_bit_depth import png
from tests.images.test_images import gap, jpeg_claiming, png_claiming
from tests.support.samples import SHARED, blobs, encoded, needs_shared, noise, with_orientation

PICTURE = blobs(60, 80)
FORMS = ["JPEG", "PNG", "GIF", "BMP"]


@tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
def served(content):
    photo = GraphPhoto.of(content)
    blank = tf.zeros((0, 0, 3), tf.uint8)
    return photo.problem, tf.cond(photo.problem == "", lambda: photo.decode(10**6), lambda: blank)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["JPEG", "PNG"])
@pytest.mark.parametrize("little_endian", [False, True])
def test_every_orientation_equals_pillow(orientation, form, little_endian):
    content = with_orientation(PICTURE, orientation, form, little_endian)
    assert (b"II*" in content[:200]) == little_endian
    np.testing.assert_array_equal(served(content)[1], read_photo(content))


@needs_shared
def test_every_sample_file_equals_pillow_or_is_refused_as_webp():
    wrong = []
    for path in expand_folders([SHARED / "image_formats"]):
        problem, pixels = (tensor.numpy() for tensor in served(tf.io.read_file(path)))
        if path.endswith(".webp"):
            assert b"supported format" in problem
        elif problem or gap(pixels, read_photo(path)).max() > 1:
            wrong.append((path, problem))
    assert wrong == []


def test_transparent_gifs_and_bitmaps_equal_pillow():
    palette = Image.fromarray(PICTURE).quantize(16)
    for content in (encoded(palette, "GIF", transparency=3), encoded(PICTURE[:, :77], "BMP")):
        np.testing.assert_array_equal(served(content)[1], read_photo(content))


@pytest.mark.parametrize("name", ["center", "whole", "crops10", "crops144", "crops150"])
@pytest.mark.parametrize("size", [(300, 600), (211, 97), (1300, 900), (2, 9000)])
def test_crops_equal_pillows(name, size):
    content, protocol = encoded(blobs(*size) ^ noise(*size) // 8, "JPEG"), protocols.PROTOCOLS[name]
    short_side, photo = max(protocol.short_sides(56)), Photo(content)
    expected = np.array(
        protocols.take_crops(protocols.decode_for(photo, short_side), photo.size, protocol, 56)
    )

    @tf.function(autograph=False)
    def crop(content):
        photo = GraphPhoto.of(content)
        return resizing.take_crops(photo.decode(short_side), photo.size, protocol, 56)

    found = crop(tf.constant(content))
    if protocol.mirror:
        expected = np.concatenate([expected[::2], expected[1::2]])
    assert gap(expected, found).max() <= 2 and gap(expected, found).mean() < 0.4


def progressive_jpeg_claiming(width, height):
    content = encoded(PICTURE, "JPEG", progressive=True)
    return content.replace(b"\0<\0P", struct.pack(">HH", height, width))


def gif_claiming(width, height):
    content = encoded(PICTURE, "GIF")
    return content[:6] + struct.pack("<HH", width, height) + content[10:]


def png_with_text(chunks):
    info = PngImagePlugin.PngInfo()
    for index in range(chunks):
        info.add_text(str(index), noise(60, 60).tobytes().hex(), zip=True)
    return encoded(PICTURE, pnginfo=info)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "empty"),
        (b"<html>", "supported format"),
        (encoded(PICTURE, "WEBP"), "supported format"),
        (png_claiming(15_000, 15_000), "past the limit of 50 megapixels"),
        (jpeg_claiming(20_000, 20_000), "past the limit of 250 megapixels"),
        (encoded(PICTURE[..., 0], "BMP"), "24-bit"),
        (progressive_jpeg_claiming(9_000, 9_000), "64 megapixels for a progressive JPEG"),
        (png_claiming(1_000_001, 2), "limit of 1,000,000 pixels"),
        (png_claiming(2, 1_000_001), "limit of 1,000,000 pixels"),
        (png_with_text(17), "too much compressed text"),
        (gif_claiming(1, 1), "fills the picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_reason(content, problem):
    assert problem in served(content)[0].numpy().decode()


@given(st.sampled_from(FORMS), st.floats(0, 0.99))
def test_a_file_cut_off_anywhere_is_an_error_row(form, share):
    content = encoded(PICTURE, form)
    assert served(content[: int(share * len(content))])[0] != ""


@given(
    st.sampled_from([b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"GIF89a", b"BM", b""]),
    st.binary(max_size=200),
)
def test_junk_after_any_signature_is_an_error_row(magic, junk):
    assert served(magic + junk)[0] != ""


@given(
    st.sampled_from([(1, 0), (3, 29_500), (16, 0), (127, 9), (140, 5_000), (257, 0), (0, 40_000)]),
    st.integers(1, 4),
    st.sampled_from([(9, 7), (60, 80), (1100, 30)]),
)
def test_16_bit_files_equal_predicts(gain_and_offset, channels, size):
    gain, offset = gain_and_offset
    samples = noise(*size, channels=channels).astype("uint16") * gain + offset
    samples[0, 0] = 65_535  # A hot pixel.
    if channels in (2, 4):
        samples[..., -1] = blobs(*size)[..., 0] // 64 * np.uint16(21_845)
    content = png(samples)
    # Laying a photo over white rounds differently in Pillow.
    assert gap(read_photo(content), served(content)[1]).max() <= (channels in (2, 4))


def test_only_a_jpeg_with_one_scan_counts_as_small():
    @tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
    def pixels_in_memory(content):
        return GraphPhoto.of(content).pixels_in_memory(2)

    baseline = encoded(PICTURE, "JPEG")
    one_component_in_first_scan = baseline.replace(b"\xff\xda\0\x0c\x03", b"\xff\xda\0\x08\x01")
    assert pixels_in_memory(baseline) == 60 * 80 // 8**2
    assert pixels_in_memory(encoded(PICTURE, "JPEG", progressive=True)) == 60 * 80
    assert pixels_in_memory(one_component_in_first_scan) == 60 * 80


@pytest.mark.parametrize("size", [(2100, 2100), (5, 900_000), (900_000, 2)])
def test_the_ways_to_resize_a_large_photo_equal_pillow(size):
    photo = blobs(*size) ^ noise(*size) // 8
    found = resizing.resized_window(tf.constant(photo), (64, 64), (0, 0, 64, 64))
    assert (
        gap(np.asarray(Image.fromarray(photo).resize((64, 64), Image.BILINEAR)), found).max() <= 1
    )

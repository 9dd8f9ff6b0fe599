"""16- and 32-bit photos keep their contrast."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv.errors import ImageError
from keras_deepconv.images.reading import Photo, read_photo
from tests.images.test_images import gap
from tests.support.samples import blobs, encoded

# It has plenty of black and of white, so that a stretch to 0-255 gives the picture itself.
COLOR = (blobs(60, 80) * 2.0 - 128).clip(0, 255).astype("uint8")
GREY = COLOR[..., 1]


def tiff(samples, **options):
    file = io.BytesIO()
    options.setdefault("photometric", "rgb" if samples.ndim == 3 else "minisblack")
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def png(samples):
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(samples, "uint16")))


def as_rgb(picture):
    return np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))


@given(st.integers(1, 128), st.integers(0, 30_000), st.booleans(), st.sampled_from([png, tiff]))
def test_any_part_of_the_16_bit_range_gives_the_8_bit_picture(gain, offset, is_grey, write):
    picture = GREY if is_grey else COLOR
    found = read_photo(write(picture.astype("uint16") * gain + offset))
    np.testing.assert_array_equal(found, as_rgb(picture))


@pytest.mark.parametrize("picture", [GREY, COLOR], ids=["grey", "rgb"])
@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("int16", 8, -1024),
        ("int32", 1, 0),
        ("uint32", 2**24, 0),
        ("float16", 1, 0),
        ("float32", 1 / 255, 0),
        ("float32", 0.05, 290),
        ("float64", 1e-6, -1e-4),
    ],
)
def test_every_type_of_tiff_gives_the_8_bit_picture(picture, dtype, gain, offset):
    samples = (picture * float(gain) + offset).astype(dtype)
    assert gap(read_photo(tiff(samples, compression="lzw")), as_rgb(picture)).max() <= 1


def test_the_layout_of_a_tiff_does_not_matter():
    deep, clear = COLOR.astype("uint16") * 16, np.full((60, 80), 65535, "uint16")
    clear[:10] = 0
    orientation_6 = [(274, "H", 1, 6)]
    for content, expected in [
        (tiff(np.moveaxis(deep, 2, 0), planarconfig="separate"), COLOR),
        (tiff(deep, byteorder=">", tile=(16, 16), bigtiff=True), COLOR),
        (tiff(np.rot90(deep), extratags=orientation_6), COLOR),
        (tiff(4080 - deep[..., 1], photometric="miniswhite"), GREY),
        (tiff(np.dstack([deep, clear])), np.where(clear[..., None], COLOR, 255)),
    ]:
        assert Photo(content).size == (80, 60)
        np.testing.assert_array_equal(read_photo(content), as_rgb(expected))
    with pytest.raises(ImageError, match="6 bands"):
        read_photo(tiff(np.dstack([deep, deep]), photometric="minisblack", planarconfig="contig"))


def test_pillow_images_follow_the_same_rule():
    for dtype in ("uint16", "int32", "float32"):
        image = Image.fromarray(GREY.astype(dtype) * 3 + 29_500)
        np.testing.assert_array_equal(read_photo(image), as_rgb(GREY))
    assert gap(read_photo(encoded(image.convert("I"), "PPM")), as_rgb(GREY)).max() == 0


def test_full_range_and_flat_photos_keep_their_top_8_bits():
    soft = COLOR // 4 * 3 + 30
    np.testing.assert_array_equal(read_photo(png(soft.astype("uint16") * 257)), soft)
    for value in (0, 30_000, 65_535):
        assert (read_photo(png(np.full((9, 9), value))) == value >> 8).all()
    assert (read_photo(tiff(np.full((9, 9), 0.5, "float32"))) == 128).all()


def test_dead_hot_missing_and_transparent_pixels_do_not_set_the_range():
    samples = GREY.astype("uint16") * 3 + 29_500
    samples[0, :2] = 0, 65_535
    np.testing.assert_array_equal(read_photo(png(samples))[1:], as_rgb(GREY)[1:])
    samples[0] = 0
    np.testing.assert_array_equal(read_photo(encoded(samples, transparency=0))[1:, :, 0], GREY[1:])
    found = read_photo(tiff(np.where(samples, samples, np.nan)))
    np.testing.assert_array_equal(found[..., 0], np.where(samples, GREY, 0))


def test_a_few_bright_pixels_on_a_flat_background_stay_visible():
    samples = np.full((100, 100), 500)
    samples[50, 50:52] = 600, 700
    assert read_photo(png(samples))[50, 49:52, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("write", [png, tiff])
def test_a_cut_off_deep_file_is_an_image_error(write):
    content = write(COLOR.astype("uint16") * 16)
    for length in (20, 100, len(content) // 2):
        with pytest.raises(ImageError, match="cut off"):
            read_photo(content[:length])

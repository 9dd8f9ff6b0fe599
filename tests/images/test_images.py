import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv.errors import ImageError
from keras_deepconv.images.listing import list_photos
from keras_deepconv.images.reading import Photo, read_photo
from keras_deepconv.images.resizing import resized_window, with_short_side
from tests.support.samples import SHARED, blobs, encoded, needs_shared, with_orientation

FORMATS = SHARED / "image_formats"
PICTURE = blobs(60, 80)


def gap(first, second):
    return np.abs(first.astype(float) - second)


def over_white(rgba):
    opacity = rgba[..., 3:] / 255
    return rgba[..., :3] * opacity + 255 * (1 - opacity)


@needs_shared
def test_every_png_matches_libpng():
    import tensorflow as tf

    files = sorted((FORMATS / "pngsuite").glob("*.png"))
    assert len(files) == 161
    wrong = []
    for file in files:
        content = file.read_bytes()
        has_alpha = content[25] >= 4 or b"tRNS" in content
        theirs = tf.io.decode_png(content, 3 + has_alpha).numpy()
        if gap(read_photo(file), over_white(theirs) if has_alpha else theirs).max() > 1:
            wrong.append(file.name)
    assert wrong == []


@needs_shared
def test_every_other_sample_matches_opencv():
    cv2 = pytest.importorskip("cv2")
    names = [name for name in list_photos(FORMATS).photos if not name.endswith(".png")]
    assert len(names) == 22
    for name in names:
        is_jpeg = name.endswith(".jpg")  # Only in colour mode does OpenCV obey EXIF.
        theirs = cv2.imread(
            str(FORMATS / name), cv2.IMREAD_COLOR if is_jpeg else cv2.IMREAD_UNCHANGED
        )
        theirs = over_white(
            cv2.cvtColor(
                theirs, cv2.COLOR_BGRA2RGBA if theirs.shape[2] == 4 else cv2.COLOR_BGR2RGBA
            )
        )
        if name.endswith("orientation_6.webp"):
            theirs = np.rot90(theirs, -1)
        assert gap(read_photo(FORMATS / name), theirs).mean() < 1, name
    cmyk, rgb = (read_photo(FORMATS / f"pillow/pil_sample_{mode}.jpg") for mode in ("cmyk", "rgb"))
    assert gap(cmyk, rgb).mean() < 8


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("little_endian", [False, True])
def test_every_orientation_comes_out_upright(orientation, form, little_endian):
    content = with_orientation(PICTURE, orientation, form, little_endian)
    assert Photo(content).size == (80, 60)
    assert gap(read_photo(content), PICTURE).mean() < 4


def test_one_picture_in_many_forms_keeps_its_colours(tmp_path):
    image = Image.fromarray(PICTURE)
    grey = np.asarray(image.convert("L"))
    paletted = np.asarray(image.quantize().convert("RGB"))
    forms = {
        "cmyk.jpg": (encoded(image.convert("CMYK"), "JPEG", quality=95), PICTURE),
        "palette.png": (encoded(image.quantize()), paletted),
        "rgba.png": (encoded(image.convert("RGBA")), PICTURE),
        "film.gif": (
            encoded(image, "GIF", save_all=True, append_images=[image.rotate(90)]),
            paletted,
        ),
        "really_webp.JPG": (encoded(image, "WEBP", lossless=True), PICTURE),
        "bitmap.bmp": (encoded(image, "BMP"), PICTURE),
        "grey.jpeg": (encoded(grey, "JPEG"), grey[..., None]),
        "deep.png": (encoded(grey.astype("uint16") * 257), grey[..., None]),
        "clear.png": (encoded(np.dstack([PICTURE, 0 * grey])), 255),
    }
    for name, (content, expected) in forms.items():
        (tmp_path / name).write_bytes(content)
        found = read_photo(tmp_path / name)
        assert (found.shape, found.dtype) == ((60, 80, 3), "uint8")
        assert gap(found, expected).mean() < 3, name


def jpeg_claiming(width, height):
    return encoded(PICTURE, "JPEG").replace(b"\0<\0P", struct.pack(">HH", height, width))


def png_claiming(width, height):
    content = bytearray(encoded(PICTURE))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "cut off"),
        (encoded(PICTURE, "JPEG")[:900], "cut off"),
        (encoded(PICTURE)[:900], "cut off"),
        (png_claiming(20_000, 20_000), "past the limit of 250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_reason(content, reason, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=f"bad.jpg: .*{reason}"):
        read_photo(tmp_path / "bad.jpg")


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"MM\0*\0", b"garbage!", b"II*\0\xff\xff\xff\xff"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_metadata_leaves_the_picture_readable(form, exif):
    assert read_photo(encoded(PICTURE, form, exif=b"Exif\0\0" + exif)).shape == (60, 80, 3)


def test_a_phone_photo_of_200_megapixels_is_within_the_limit():
    assert Photo(jpeg_claiming(16320, 12240)).size == (16320, 12240)


def test_a_large_jpeg_is_decoded_smaller_but_never_too_small():
    content = with_orientation(blobs(1200, 1600), 6)
    assert Photo(content).decode(0.2).size == (400, 300)
    assert Photo(content).decode(0.51).size == (1600, 1200)


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]),
    st.integers(0, 700),
    st.binary(max_size=6),
)
def test_damage_gives_a_picture_or_an_image_error(form, position, junk):
    content = encoded(PICTURE[:20, :20], form)
    try:
        found = read_photo(content[:position] + junk + content[position + 3 :])
    except ImageError as error:
        assert "\n" not in str(error)
    else:
        assert found.shape[2] == 3


@given(st.integers(8, 300), st.integers(8, 300), st.integers(16, 64), st.floats(0, 1))
def test_a_window_equals_resizing_and_then_cropping(width, height, short, place):
    image = Image.fromarray(blobs(height, width))
    size = with_short_side(image.size, short)
    left, top = (int(place * (length - 16)) for length in size)
    expected = np.asarray(image.resize(size, Image.BILINEAR))[top : top + 16, left : left + 16]
    assert min(size) == short
    assert gap(resized_window(image, size, (left, top, 16, 16)), expected).max() <= 1

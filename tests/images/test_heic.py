"""HEIC files, as iPhones save them."""

import io
import sys

import pytest
from PIL import Image

from keras_deepconv.errors import ImageError
from keras_deepconv.images.reading import Photo, read_photo
from tests.images.test_images import gap
from tests.support.samples import blobs, with_orientation

pillow_heif = pytest.importorskip("pillow_heif")
PICTURE = blobs(96, 128)


def heic(orientation=1):
    """Like a phone's file, it has the turn both in its container and in its EXIF data."""
    stored = Image.open(io.BytesIO(with_orientation(PICTURE, orientation, "PNG")))
    file = io.BytesIO()
    pillow_heif.encode("RGB", stored.size, stored.tobytes(), file, exif=stored.info["exif"])
    return file.getvalue()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_is_applied_exactly_once(orientation):
    content = heic(orientation)
    assert (b"irot" in content or b"imir" in content) or orientation == 1
    exif = Image.Exif()
    exif.load(pillow_heif.open_heif(content).info["exif"])
    assert exif[0x0112] == orientation
    assert Photo(content).size == (128, 96)
    assert gap(read_photo(content), PICTURE).mean() < 5


def test_a_cut_off_file_is_an_image_error():
    with pytest.raises(ImageError, match="cut off"):
        read_photo(heic()[:-200])


def test_without_the_plug_in_the_error_says_what_to_install(monkeypatch):
    content = heic()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="pip install pillow-heif"):
        read_photo(content)

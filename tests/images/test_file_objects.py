"""File objects are photos, whatever their position and whichever framework wraps them."""

import io
import tempfile

import numpy as np
import pytest
from werkzeug.datastructures import FileStorage

from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.images.reading import Photo, read_photo
from tests.support.samples import blobs, encoded

PICTURE = blobs(30, 40)
CONTENT = encoded(PICTURE)


class AsyncUpload:
    """The attributes of FastAPI's UploadFile."""

    filename = "sent.png"

    def __init__(self, file):
        self.file = file

    async def read(self):
        raise AssertionError("never awaited")


class Stream(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("position", [0, 5, len(CONTENT)])
def test_a_file_is_read_whole_and_left_where_it_was(position):
    with tempfile.SpooledTemporaryFile() as file:
        file.write(CONTENT)
        file.seek(position)
        for source in (file, FileStorage(file, "sent.png", "field"), AsyncUpload(file)):
            np.testing.assert_array_equal(read_photo(source), PICTURE)
            assert file.tell() == position


def test_a_stream_that_cannot_seek_is_read():
    np.testing.assert_array_equal(read_photo(Stream(CONTENT)), PICTURE)


def test_an_upload_is_named_by_its_file_and_not_by_its_field():
    assert Photo(FileStorage(io.BytesIO(CONTENT), "sent.png", "field")).name == "sent.png"
    with pytest.raises(ImageError, match="sent.png: the file is empty"):
        Photo(AsyncUpload(io.BytesIO()))


def test_text_closed_and_asynchronous_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "a.png").write_bytes(CONTENT)
    with (tmp_path / "a.png").open() as text, pytest.raises(UsageError, match='a.png .*"rb"'):
        Photo(text)
    with pytest.raises(ImageError, match="a.png: .*closed file"):
        Photo(text)
    with pytest.raises(UsageError, match="await"):
        Photo(AsyncUpload(None))


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.png").write_bytes(CONTENT)
    np.testing.assert_array_equal(read_photo("~/a.png"), PICTURE)

"""Names for the pictures that a job draws of photos, which never collide in one folder."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util.digests import digest_of, digest_of_arrays, digest_of_values
from keras_deepconv._util.files import local_path
from keras_deepconv.images.reading import PhotoInput, is_file_object, read_bytes, read_file_object

_LONGEST_STEM = 55  # Characters of up to 4 bytes each. A file name may have 255 bytes.
_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


def digest_of_photo(photo: PhotoInput, name: str) -> str:
    """The digest of a photo's file, or of its pixels if it was given as pixels."""
    given: Any = photo
    if isinstance(photo, str | os.PathLike):
        return digest_of(read_bytes(local_path(photo, "photos"), name))
    if isinstance(photo, Image.Image):
        return digest_of_arrays([np.asarray(photo.convert("RGBA"))])
    if isinstance(photo, np.ndarray):
        return digest_of_arrays([photo])
    if is_file_object(photo):
        return digest_of(read_file_object(given)[0])
    return digest_of(bytes(given))


def picture_name(name: str, photo_digest: str, job: str) -> str:
    """The photo's own name with a tag, which changes with the photo's content and with the job."""
    stem = safe_file_name(Path(name).stem)
    return f"{stem}.{digest_of_values(name, photo_digest, job)[:10]}.png"


def safe_file_name(text: str) -> str:
    """The start of `text`, without the characters that some file system refuses."""
    return _UNSAFE_CHARACTERS.sub("_", text[:_LONGEST_STEM])

"""Recognises a photo's format from its first 16 bytes. Imports no TensorFlow."""

import io
from collections.abc import Callable

from PIL import Image

from keras_deepconv.errors import ImageError

START_LENGTH = 16
# Pillow knows more formats, but some of those start other programs.
_PILLOW_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "PPM")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

Opener = Callable[[io.BytesIO], Image.Image]


def opener_for(start: bytes) -> Opener | None:
    """The function that opens a file with this start, if we accept its format.

    `Image.open` would apply Pillow's process-wide pixel limit, which is below a phone's photos.
    """
    if start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS:
        return _open_heif
    for register in (Image.preinit, Image.init):
        register()
        for name in _PILLOW_FORMATS:
            opener, accepts = Image.OPEN.get(name, (None, None))
            if accepts and len(start) >= 4 and accepts(start) is True:
                return opener  # type: ignore[return-value]
    return None


def open_with_pillow(content: bytes, name: str) -> Image.Image:
    """Reads the header of a file.

    Raises:
        ImageError: If the format is not one that we read, or its plug-in is not installed.
    """
    start = content[:START_LENGTH]
    opener = opener_for(start)
    if opener is None:
        raise ImageError(name, _why_unknown(start))
    try:
        return opener(io.BytesIO(content))
    except ModuleNotFoundError as error:
        raise ImageError(
            name, "reading HEIC needs this package's `all` extra, or `pip install pillow-heif`"
        ) from error


def _open_heif(file: io.BytesIO) -> Image.Image:
    # The plug-in is not registered, so that the rest of the user's program keeps its own Pillow.
    import pillow_heif

    return pillow_heif.HeifImageFile(file)


def _why_unknown(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.lstrip().startswith(b"<"):
        return "a web page or other markup, not a photo"
    return f"not a photo in a supported format ({', '.join(_PILLOW_FORMATS)}, HEIC)"

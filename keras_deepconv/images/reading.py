"""The one place that reads photos: upright RGB from any format, with transparency over white."""

import math
import os
import struct
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from PIL import ExifTags, Image

from keras_deepconv.errors import ImageError, UsageError, first_line
from keras_deepconv.images.bit_depth import to_8_bits
from keras_deepconv.images.deep_files import PNG_BIT_DEPTH_POSITION, DeepTiff, decode_deep_png
from keras_deepconv.images.file_objects import FileObject
from keras_deepconv.images.file_objects import is_file_object as is_file_object
from keras_deepconv.images.file_objects import read_file_object as read_file_object
from keras_deepconv.images.formats import START_LENGTH, open_with_pillow
from keras_deepconv.images.formats import opener_for as opener_for
from keras_deepconv.images.resizing import Size

# Phones reach 200 megapixels, and medium-format cameras 150.
MAX_PIXELS = 250_000_000
# Camera raw files look like TIFF, and Pillow would read only their thumbnail.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})
_LARGE_FILE_BYTES = 2**26

PhotoInput = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | FileObject | np.ndarray | Image.Image
)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo:
    """A photo whose header has been read, and whose pixels are decoded on demand.

    Args:
        source: A path, encoded bytes, a binary file object, a `uint8` array or a Pillow image.
        name: What error messages call the photo. By default, its path or file name.

    Attributes:
        size: The width and height of the upright photo.
        orientation: The EXIF number, 1 to 8, of the turn that makes the stored pixels upright.

    Raises:
        ImageError: If the photo cannot be read.
        UsageError: If `source` is of another type.
    """

    def __init__(self, source: PhotoInput, name: str | None = None) -> None:
        if is_file_object(source):
            source, file_name = read_file_object(cast(FileObject, source))
            name = name or file_name
        is_path = isinstance(source, str | os.PathLike)
        self.name = name or (str(source) if is_path else "the photo")
        if isinstance(source, np.ndarray):
            source = _from_array(source, self.name)
        self._content = b""
        self._image: Image.Image | DeepTiff
        try:
            if isinstance(source, Image.Image):
                self._image = source
            else:
                self._content = content = content_of_file(source, self.name)
                deep_tiff = DeepTiff.open(content, self.name)
                self._image = deep_tiff or open_with_pillow(content, self.name)
            width, height = self._image.size
            if width * height > MAX_PIXELS:
                limit = f"the limit of {MAX_PIXELS // 10**6} megapixels"
                raise ImageError(self.name, f"{width}x{height} is past {limit}")
            if not width * height:
                raise ImageError(self.name, "it has no pixels")
            self._png_layout = _png_layout(self._image)
            self.orientation = _orientation(self._image)
        except (UsageError, MemoryError, ImportError):
            raise
        except Exception as error:  # Each parser has its own errors.
            raise self._damaged(error) from error
        self.size: Size = (height, width) if self.orientation > 4 else (width, height)

    def decode(self, scale: float = 1.0) -> Image.Image:
        """The upright RGB picture. A JPEG may come smaller, but never below `scale` of its size.

        Raises:
            ImageError: If the file is cut off or damaged.
        """
        try:
            image = _as_rgb(self._stored_picture(scale), self._png_layout)
        except (MemoryError, ImportError):
            raise
        except Exception as error:
            raise self._damaged(error) from error
        return image.transpose(_UPRIGHT[self.orientation]) if self.orientation > 1 else image

    def _stored_picture(self, scale: float) -> Image.Image:
        image, content = self._image, self._content
        if isinstance(image, DeepTiff):
            return image.decode()
        # A Pillow image that the caller passed has no content here, and must not be changed.
        if content and image.format == "PNG" and content[PNG_BIT_DEPTH_POSITION] == 16:
            return decode_deep_png(content)
        if content and image.format in ("JPEG", "MPO") and scale <= 0.5:
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        return image

    def _damaged(self, error: Exception) -> ImageError:
        return ImageError(self.name, f"cut off or damaged ({first_line(error)})")


def read_photo(source: PhotoInput) -> np.ndarray:
    """Reads a photo as every model in this package sees it.

    The photo is turned upright by its EXIF orientation, and transparency is laid over white. A
    16- or 32-bit photo that uses less than half of its range is stretched to 0-255.

    Args:
        source: A path, encoded bytes, a binary file object such as an upload, a `uint8` array or
            a Pillow image.

    Returns:
        `uint8` RGB pixels of shape (height, width, 3).

    Raises:
        ImageError: If the file is missing, damaged, in an unsupported format or larger than 250
            megapixels.
        UsageError: If `source` is of another type, such as an array of floats.

    Example:
        >>> pixels = keras_deepconv.read_photo("photo.jpg")
        >>> height, width, _ = pixels.shape
    """
    return np.array(Photo(source).decode())


def read_bytes(path: Path, name: str) -> bytes:
    """The content of a photo's file. Any failure is an ImageError about `name`."""
    try:
        with path.open("rb", buffering=0) as file:
            return _read_if_photo(file)
    except (OSError, ValueError) as error:
        raise ImageError(name, (getattr(error, "strerror", "") or str(error)).lower()) from error


def _read_if_photo(file: IO[bytes]) -> bytes:
    """Reads only the start of a large file that is no photo, since it may be a long video."""
    if os.fstat(file.fileno()).st_size > _LARGE_FILE_BYTES:
        start = file.read(START_LENGTH)
        if opener_for(start) is None:
            return start
        file.seek(0)
    return file.read()


def content_of_file(source: Any, name: str) -> bytes:
    if isinstance(source, str | os.PathLike):
        # Path.expanduser would raise on a file named "~x.jpg".
        source = read_bytes(Path(os.path.expanduser(source)), name)  # noqa: PTH111
    elif not isinstance(source, bytes | bytearray | memoryview):
        raise UsageError(
            "Pass a path, encoded bytes, a file object or a uint8 RGB array; "
            f"{name} is a {type(source).__name__}."
        )
    if Path(name).suffix.lower() in RAW_SUFFIXES:
        raise ImageError(name, "camera raw files are not supported; export it as JPEG")
    return bytes(source)


def require_pixels(pixels: np.ndarray, name: str) -> None:
    """Refuses an array that is not one grey, RGB or RGBA photo in `uint8`."""
    if pixels.dtype != np.uint8:
        raise UsageError(
            f"{name} is {pixels.dtype}. Pass a path, encoded bytes or uint8 RGB pixels in 0-255; "
            "normalisation is done for you, so do not call preprocess_input."
        )
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in ((1,), (3,), (4,))):
        raise UsageError(f"{name} must have shape (height, width, 3); received {pixels.shape}.")


def _from_array(pixels: np.ndarray, name: str) -> Image.Image:
    require_pixels(pixels, name)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _orientation(image: Image.Image | DeepTiff) -> int:
    if isinstance(image, DeepTiff):
        orientation = image.orientation
    elif image.format in ("TIFF", "HEIF"):  # Their decoders turn the picture upright themselves.
        return 1
    else:
        try:
            orientation = image.getexif().get(ExifTags.Base.Orientation)
        except (SyntaxError, ValueError, struct.error):  # The picture itself may still be sound.
            return 1
    return int(orientation) if orientation in _UPRIGHT else 1


def _png_layout(image: Image.Image | DeepTiff) -> str:
    """How a PNG stores its samples. Pillow forgets this once it has decoded them."""
    if isinstance(image, DeepTiff) or image.format != "PNG":
        return ""
    tiles = getattr(image, "tile", None)
    return str(tiles[0].args) if tiles else ""


def _as_rgb(image: Image.Image, png_layout: str) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _grey_in_8_bits(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    # Pillow scales these samples to 8 bits, but leaves their transparent colour unscaled.
    transparent = image.info.get("transparency")
    if transparent is not None and png_layout == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in transparent)
    elif transparent is not None and png_layout in ("L;2", "L;4"):
        largest = 2 ** int(png_layout[-1]) - 1
        if transparent <= largest:
            image.info["transparency"] = transparent * 255 // largest
    layer = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(layer, mask=layer)
    return white


def _grey_in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion of 16- and 32-bit grey would clip it at 255."""
    samples = np.asarray(image)
    if "transparency" not in image.info:
        return Image.fromarray(to_8_bits(samples[..., None])[..., 0])
    is_visible = samples != image.info["transparency"]
    grey = to_8_bits(samples[..., None], is_visible)[..., 0]
    return Image.fromarray(np.where(is_visible, grey, np.uint8(255)))

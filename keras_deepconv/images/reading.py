"""The one place that reads photos: upright RGB in any format, with transparency over white."""

import io
import math
import os
import struct
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from PIL import ExifTags, Image

from keras_deepconv.errors import ImageError, UsageError, first_line
from keras_deepconv.images.file_objects import FileObject
from keras_deepconv.images.file_objects import is_file_object as is_file_object
from keras_deepconv.images.file_objects import read_file_object as read_file_object
from keras_deepconv.images.resizing import Size

# Above the 200 million of phones and the 150 million of medium-format backs.
MAX_PIXELS = 250_000_000
# Pillow knows more, but some of those start other programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "PPM")
# These look like TIFF, and Pillow would read their thumbnail.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})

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
    """A photo whose header has been read. `size` is its upright width and height, and
    `orientation` the EXIF number of the turn that makes it upright.

    Raises:
        ImageError: From here or from `decode`, if the photo cannot be read.
    """

    def __init__(self, source: PhotoInput, name: str | None = None) -> None:
        if is_file_object(source):
            source, file_name = read_file_object(cast(FileObject, source))
            name = name or file_name
        is_path = isinstance(source, str | os.PathLike)
        self.name = name or (str(source) if is_path else "the photo")
        if isinstance(source, np.ndarray):
            source = _from_array(source, self.name)
        self._is_ours = not isinstance(source, Image.Image)
        try:
            self._image = source if isinstance(source, Image.Image) else self._open(source)
            if math.prod(self._image.size) > MAX_PIXELS:
                raise ImageError(
                    self.name,
                    f"{self._image.width}x{self._image.height} is past the limit of "
                    f"{MAX_PIXELS // 10**6} megapixels",
                )
            self._png_layout = _png_layout(self._image)
            self.orientation = _orientation(self._image)
        except (UsageError, MemoryError):
            raise
        except Exception as error:  # Each of Pillow's parsers has its own errors.
            raise self._damaged(error) from error
        width, height = self._image.size
        self.size: Size = (height, width) if self.orientation > 4 else (width, height)

    def decode(self, scale: float = 1.0) -> Image.Image:
        """The upright RGB picture. A JPEG may come smaller, but never below `scale` of its size."""
        image = self._image
        try:
            if scale <= 0.5 and self._is_ours:
                image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            image.load()
            image = _as_rgb(image, self._png_layout)
        except MemoryError:
            raise
        except Exception as error:
            raise self._damaged(error) from error
        return image.transpose(_UPRIGHT[self.orientation]) if self.orientation > 1 else image

    def _open(self, source: Any) -> Image.Image:
        if isinstance(source, str | os.PathLike):
            source = read_bytes(Path(os.path.expanduser(source)), self.name)  # noqa: PTH111
        elif not isinstance(source, bytes | bytearray | memoryview):
            raise UsageError(
                f"Pass a path, encoded bytes, a file object or a uint8 RGB array; "
                f"{self.name} is a {type(source).__name__}."
            )
        if Path(self.name).suffix.lower() in RAW_SUFFIXES:
            raise ImageError(self.name, "camera raw files are not supported; export it as JPEG")
        start = bytes(source[:16])
        opener = opener_for(start)
        if opener is None:
            raise ImageError(self.name, _why_unknown(start))
        return opener(io.BytesIO(source))

    def _damaged(self, error: Exception) -> ImageError:
        return ImageError(self.name, f"cut off or damaged ({first_line(error)})")


def read_bytes(path: Path, name: str) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            return _read_if_photo(file)
    except (OSError, ValueError) as error:
        raise ImageError(name, (getattr(error, "strerror", "") or str(error)).lower()) from error


def _read_if_photo(file: IO[bytes]) -> bytes:
    """Stops after a few bytes of anything else, which may be a film of many gigabytes."""
    if os.fstat(file.fileno()).st_size > 2**26:
        if opener_for(start := file.read(16)) is None:
            return start
        file.seek(0)
    return file.read()


def opener_for(start: bytes) -> Any:
    """Pillow's class for a file that begins with these 16 bytes, if we accept its format.

    `Image.open` would apply Pillow's process-wide pixel limit, which is below a phone's photos.
    """
    for register in (Image.preinit, Image.init):
        register()
        for name in FORMATS:
            opener, accepts = Image.OPEN.get(name, (None, None))
            if accepts and len(start) >= 4 and accepts(start) is True:
                return None if start[8:12] == b"mif1" and name == "AVIF" else opener
    return None


def _why_unknown(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start[4:8] == b"ftyp" and start[8:10] in (b"he", b"mi"):
        return "HEIC is not supported; export it as JPEG"
    if start.lstrip().startswith(b"<"):
        return "a web page or other markup, not a photo"
    return f"not a photo in a supported format ({', '.join(FORMATS)})"


def _from_array(pixels: np.ndarray, name: str) -> Image.Image:
    if pixels.dtype != np.uint8:
        raise UsageError(
            f"{name} is {pixels.dtype}. Pass a path, encoded bytes or uint8 RGB pixels in 0-255; "
            "normalisation is done for you, so do not call preprocess_input."
        )
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))):
        raise UsageError(f"{name} must have shape (height, width, 3); received {pixels.shape}.")
    return Image.fromarray(pixels)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these upright itself.
        return 1
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Broken metadata does not spoil the picture.
        return 1
    return int(orientation) if orientation in _UPRIGHT else 1


def _png_layout(image: Image.Image) -> str:
    """How a PNG stores its samples, which Pillow forgets once it has decoded them."""
    tiles = getattr(image, "tile", None)
    return str(tiles[0].args) if image.format == "PNG" and tiles else ""


def _as_rgb(image: Image.Image, png_layout: str) -> Image.Image:
    key = image.info.get("transparency")
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255.
        deep = np.asarray(image)
        grey = (deep >> 8).clip(0, 255).astype(np.uint8)
        return Image.fromarray(grey if key is None else np.where(deep == key, 255, grey)).convert(
            "RGB"
        )
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    # Pillow scales these samples to 8 bits, and leaves their transparent colour unscaled.
    if key is not None and png_layout == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif key is not None and png_layout in ("L;2", "L;4"):
        top = 2 ** int(png_layout[-1]) - 1
        image.info["transparency"] = key * 255 // top if key <= top else key
    layer = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(layer, mask=layer)
    return white


def read_photo(source: PhotoInput) -> np.ndarray:
    """Reads a path or encoded bytes as upright `uint8` RGB of shape (height, width, 3)."""
    return np.array(Photo(source).decode())

"""PNG and TIFF files with 16 bits or more in a sample. Imports no TensorFlow.

Pillow drops the low bits of such colour files, and cannot open colour files of floats, so other
libraries decode them.
"""

import io
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from keras_deepconv.errors import ImageError
from keras_deepconv.images.bit_depth import to_8_bits

PNG_BIT_DEPTH_POSITION = 24
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Values of the TIFF tags PhotometricInterpretation and ExtraSamples.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA = 1, 2


def decode_deep_png(content: bytes) -> Image.Image:
    """A 16-bit PNG in 8 bits, with its transparency as an alpha channel."""
    import imagecodecs

    samples = np.atleast_3d(imagecodecs.png_decode(content))
    if samples.shape[2] in (2, 4):
        return _as_image(samples[..., :-1], samples[..., -1])
    return _as_image(samples, None)


class DeepTiff:
    """The first page of a grey or RGB TIFF file.

    Attributes:
        size: The width and height as they are stored.
        orientation: The value of the orientation tag.
    """

    def __init__(self, page: Any, name: str) -> None:
        self._page = page
        self.size = (page.imagewidth, page.imagelength)
        self.orientation = page.tags.valueof(ExifTags.Base.Orientation, 1)
        self._alpha_kind = page.extrasamples[-1] if len(page.extrasamples) else None
        self._has_alpha = self._alpha_kind in (_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA)
        bands = page.samplesperpixel - 1 if self._has_alpha else page.samplesperpixel
        is_padded_rgb = page.photometric == _RGB and bands == 4
        if (bands not in (1, 3) and not is_padded_rgb) or page.imagedepth != 1:
            count = bands * page.imagedepth
            raise ImageError(name, f"a TIFF with {count} bands is neither grey nor RGB")
        self._colors = min(bands, 3)

    @classmethod
    def open(cls, content: bytes, name: str) -> "DeepTiff | None":
        """Reads the header. Returns None for any other kind of file, such as an 8-bit TIFF."""
        if content[:4] not in _TIFF_STARTS:
            return None
        import tifffile

        page = tifffile.TiffFile(io.BytesIO(content)).pages.first
        is_deep = page.dtype is not None and page.dtype.kind in "uif" and page.dtype.itemsize > 1
        if is_deep and page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
            return cls(page, name)
        return None

    def decode(self) -> Image.Image:
        """The picture in 8 bits, not yet turned upright."""
        planes, _, height, width, interleaved = self._page.shaped
        stored = self._page.asarray(maxworkers=1).reshape(planes, height, width, interleaved)
        samples = np.moveaxis(stored, 0, 2).reshape(height, width, planes * interleaved)
        return _as_image(
            samples[..., : self._colors],
            samples[..., -1] if self._has_alpha else None,
            is_inverted=self._page.photometric == _WHITE_IS_ZERO,
            is_premultiplied=self._alpha_kind == _PREMULTIPLIED_ALPHA,
        )


def _as_image(
    colors: np.ndarray,
    opacity: np.ndarray | None,
    is_inverted: bool = False,
    is_premultiplied: bool = False,
) -> Image.Image:
    pixels = to_8_bits(colors, opacity)
    if is_inverted:
        pixels = 255 - pixels
    if opacity is None:
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    opaque = 1.0 if opacity.dtype.kind == "f" else np.iinfo(opacity.dtype).max + 1.0
    alpha = (opacity * np.float32(256 / opaque)).clip(0, 255).astype(np.uint8)
    height, width = alpha.shape
    rgba = np.dstack([np.broadcast_to(pixels, (height, width, 3)), alpha])
    mode = "RGBa" if is_premultiplied else "RGBA"
    return Image.frombytes(mode, (width, height), rgba.tobytes()).convert("RGBA")

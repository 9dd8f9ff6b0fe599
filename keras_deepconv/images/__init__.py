"""Reading, listing, resizing and drawing images, without TensorFlow."""

from keras_deepconv.images.reading import Photo, read_photo
from keras_deepconv.images.resizing import with_short_side

__all__ = ["Photo", "read_photo", "with_short_side"]

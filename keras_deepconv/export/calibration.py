"""A sample of a user's photos, with or without labels, for calibrating an int8 model."""

import itertools
from typing import Any

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import report_unreadable
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.errors import DataError, ImageError
from keras_deepconv.images.reading import Photo
from keras_deepconv.protocols import center_crop

_FEWEST, _MOST = 20, 300


def sample_crops(data: str, options: DataOptions, side: int, scale: int) -> list[np.ndarray]:
    """Centre crops of up to 300 photos, spread evenly over `data`."""
    source = open_photos(data, options)
    photos = ((encoded, example.name) for example, encoded in source.items())

    def crop(photo: tuple[Any, str]) -> np.ndarray | ImageError:
        try:
            return center_crop(Photo(*photo), side, scale)
        except ImageError as error:
            return error

    stride = max(-(-len(source) // _MOST), 1)
    results = list(map_ahead(crop, itertools.islice(photos, 0, _MOST * stride, stride)))
    crops = [result for result in results if isinstance(result, np.ndarray)]
    report_unreadable(data, [r for r in results if isinstance(r, ImageError)], len(crops))
    if len(crops) < _FEWEST:
        raise DataError(f"int8 needs at least {_FEWEST} photos; {data} has {len(crops)}.")
    return crops

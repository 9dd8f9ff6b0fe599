"""The photos that calibrate an int8 model, and the check of its answers on other photos."""

import itertools
import math
from typing import Any

import numpy as np

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.data.scan import report_unreadable
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.errors import DataError, ExportError, ImageError
from keras_deepconv.export.job import Settings
from keras_deepconv.export.self_check import reference_answers
from keras_deepconv.images.reading import Photo
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.models.thresholds import thresholds_of
from keras_deepconv.protocols import center_crop

DEFAULT_MIN_AGREEMENT = 0.9
_FEWEST_PHOTOS, _MOST_PHOTOS = 20, 300


def sample_crops(model: LabelledModel, settings: Settings) -> np.ndarray:
    """Centre crops of up to 300 photos, spread evenly over `settings.data`."""
    data = settings.data
    assert data is not None
    source = open_photos(data, settings.data_options)
    photos = ((encoded, example.name) for example, encoded in source.items())

    def crop(photo: tuple[Any, str]) -> np.ndarray | ImageError:
        try:
            return center_crop(Photo(*photo), model.side, model.scale)
        except ImageError as error:
            return error

    stride = max(math.ceil(len(source) / _MOST_PHOTOS), 1)
    results = list(map_ahead(crop, itertools.islice(photos, 0, _MOST_PHOTOS * stride, stride)))
    crops = [result for result in results if isinstance(result, np.ndarray)]
    unreadable = [result for result in results if isinstance(result, ImageError)]
    report_unreadable(str(data), unreadable, len(crops))
    if len(crops) < _FEWEST_PHOTOS:
        raise DataError(f"int8 needs at least {_FEWEST_PHOTOS} photos; {data} has {len(crops)}.")
    return np.stack(crops)


def require_agreement(
    model: LabelledModel, crops: np.ndarray, found: np.ndarray, min_agreement: float | None
) -> float:
    """The share of `crops` for which the probabilities `found` give the Keras model's answer.

    The answer is the top class or, for a multi-label model, the set of classes that are present.

    Raises:
        ExportError: If that share is below `min_agreement`.
    """
    expected = reference_answers(model, crops)
    thresholds = thresholds_of([model.provenance], model.classes.ids)
    if thresholds is None:
        agrees = found.argmax(1) == expected.argmax(1)
    else:
        agrees = ((found >= thresholds) == (expected >= thresholds)).all(1)
    agreement = float(agrees.mean())
    least = DEFAULT_MIN_AGREEMENT if min_agreement is None else min_agreement
    if agreement < least:
        raise ExportError(
            f"int8 agrees with float32 on {agreement:.1%} of {len(crops)} photos, below "
            f"`min_agreement` ({least:.0%}); nothing was published."
        )
    return agreement

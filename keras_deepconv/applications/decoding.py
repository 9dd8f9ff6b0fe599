"""ImageNet probabilities to names, as `keras.applications` spells them."""

from typing import Any

import keras
import numpy as np

from keras_deepconv.errors import UsageError, require_count
from keras_deepconv.labels import imagenet_classes


def decode_predictions(preds: Any, top: int = 5) -> list[list[tuple[str, str, Any]]]:
    """Returns `(WordNet id, name, score)` for each row's `top` classes. Needs no download.

    Args:
        preds: Scores of shape `(images, 1000)`, or GoogLeNet's dict, whose main head is used.
    """
    require_count("top", top)
    scores = keras.ops.convert_to_numpy(preds["main"] if isinstance(preds, dict) else preds)
    classes = imagenet_classes()
    if scores.ndim != 2 or scores.shape[1] != len(classes):
        raise UsageError(
            f"`decode_predictions` needs shape (images, 1000); received {scores.shape}."
        )
    return [
        [
            (classes.ids[index], classes.labels[index].replace(" ", "_"), row[index])
            for index in np.argsort(row)[::-1][:top]
        ]
        for row in scores
    ]
